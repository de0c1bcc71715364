package live

import "strings"

// AddTo adds the labels to a set of Prometheus labels, each under prefix and its key with "_" for
// what a name cannot hold. A name that is taken, or does not begin with a letter, gets "label_"
// in front, so nothing that is in the set changes.
func (l Labels) AddTo(set map[string]string, prefix string) {
	for _, label := range l {
		name := prefix + strings.Map(nameRune, label.Key)
		for _, taken := set[name]; taken || name == "" || !isLetter(rune(name[0])); _, taken = set[name] {
			name = "label_" + name
		}
		set[name] = label.Value
	}
}

func nameRune(r rune) rune {
	if isLetter(r) || '0' <= r && r <= '9' {
		return r
	}
	return '_'
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
