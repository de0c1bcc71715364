package rollout

import (
	"regexp"
	"slices"
	"strings"
)

// commit matches a SHA, alone or as Flux writes it: "main@sha1:4f2a9c1…", or formerly "main/4f2a9c1…".
var commit = regexp.MustCompile(`^(?:(?:(.*)@)?(sha\d+):|(.*)/)?([0-9a-fA-F]{7,128})$`)

// isRevision reports whether an object's revision is the wanted one. A commit may be named without
// its branch, and by its first seven or more digits. Argo CD gives one for each source, with commas between.
func isRevision(revision, wanted string) bool {
	const fullSHA = 40
	want := commit.FindStringSubmatch(wanted)
	return revision == wanted || want != nil && slices.ContainsFunc(strings.Split(revision, ","), func(part string) bool {
		has := commit.FindStringSubmatch(strings.TrimSpace(part))
		if has == nil || has[2] == "" && len(has[4]) < fullSHA { // such as a build's number
			return false
		}
		branch := want[1] + want[3]
		return (branch == "" || branch == has[1]+has[3]) && strings.HasPrefix(strings.ToLower(has[4]), strings.ToLower(want[4]))
	})
}
