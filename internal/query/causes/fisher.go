package causes

import (
	"cmp"
	"math"
	"slices"
)

const (
	// falseAlarms is the most often that a cause which strikes at random is given attributes.
	falseAlarms = 0.01
	// Pairs are made of the mostPaired best traits that are at least suggestive alone.
	mostPaired, suggestive = 10, 0.1
)

// trait is the number of an Attribute. A row is the traits of one site.
type trait int32

// population is the sites among which a cause struck.
type population struct {
	rows [][]trait
	// with counts the rows that hold each trait.
	with map[trait]int
	// shared counts the traits that several sites have: those that could be named.
	shared int
	pairs  map[[2]trait]int
	// own, if set, answers for the traits that with lacks.
	own *population
}

func newPopulation(rows [][]trait) *population {
	p := &population{rows: rows, with: map[trait]int{}, pairs: map[[2]trait]int{}}
	for _, row := range rows {
		for _, t := range row {
			if p.with[t]++; p.with[t] == 2 {
				p.shared++
			}
		}
	}
	return p
}

// withOwn returns p with further traits that only one cause has. The rows are of all sites that have any.
func (p population) withOwn(rows [][]trait) *population {
	p.own = newPopulation(rows)
	for t := range p.own.with {
		if p.with[t] == 0 {
			p.shared++
		}
	}
	return &p
}

// count returns how many sites have one trait, or both of two.
func (p *population) count(traits []trait) int {
	pair := [2]trait{traits[0], traits[len(traits)-1]}
	a, b := p.with[pair[0]], p.with[pair[1]]
	switch n, known := p.pairs[pair]; {
	case p.own != nil && (a == 0 || b == 0):
		return p.own.count(traits)
	case len(traits) == 1:
		return a
	case known:
		return n
	}
	p.pairs[pair] = countRows(p.rows, traits)
	return p.pairs[pair]
}

func countRows(rows [][]trait, traits []trait) (n int) {
	for _, row := range rows {
		if slices.Contains(row, traits[0]) && slices.Contains(row, traits[len(traits)-1]) {
			n++
		}
	}
	return n
}

// candidate is one trait or two, which have sites hold, and hits of the affected ones.
type candidate struct {
	traits     []trait
	have, hits int
	// logP is the logarithm of the chance of so many hits, were the traits of no account.
	logP float64
}

// explain returns the one or two traits that best tell the affected rows from the rest, or nil.
// It uses Fisher's exact test, with Bonferroni's correction for every trait or pair that could have won.
func (p *population) explain(affected [][]trait, order func(a, b trait) int) []trait {
	singles := p.singles(affected, order)
	if len(singles) == 0 {
		return nil
	}
	tried := math.Log(float64(p.shared))
	best, chance := singles[0].traits, singles[0].logP+tried
	for i, a := range singles {
		for _, b := range singles[:i] {
			both := []trait{b.traits[0], a.traits[0]}
			hits := countRows(affected, both)
			if logTail(len(p.rows), len(affected), hits, hits)+2*tried >= min(chance, math.Log(falseAlarms)) {
				continue // it would lose even if no other site had both, so spare the count
			}
			pair := p.test(both, hits, len(affected))
			if corrected := pair.logP + 2*tried; corrected < chance && pair.sharpens(a, tried) && pair.sharpens(b, tried) {
				best, chance = both, corrected
			}
		}
	}
	if chance > math.Log(falseAlarms) {
		return nil
	}
	return best
}

// singles returns the best few traits, the best first.
func (p *population) singles(affected [][]trait, order func(a, b trait) int) (list []candidate) {
	hits := map[trait]int{}
	for _, row := range affected {
		for _, t := range row {
			hits[t]++
		}
	}
	for t := range hits {
		if hits[t] < 2 {
			continue
		}
		if c := p.test([]trait{t}, hits[t], len(affected)); c.logP < math.Log(suggestive) {
			list = append(list, c)
		}
	}
	slices.SortFunc(list, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.logP, b.logP), order(a.traits[0], b.traits[0])) })
	return list[:min(len(list), mostPaired)]
}

func (p *population) test(traits []trait, hits, affected int) candidate {
	have := p.count(traits)
	return candidate{traits, have, hits, logTail(len(p.rows), affected, have, hits)}
}

// sharpens reports whether, among the sites that have one trait of a pair, the other still tells.
func (pair candidate) sharpens(one candidate, tried float64) bool {
	return logTail(one.have, one.hits, pair.have, pair.hits)+tried < math.Log(falseAlarms)
}

// logTail returns the logarithm of the chance that drawn sites out of size, of which marked are
// affected, hold at least hits of those. It returns 0 for no more hits than are to be expected.
func logTail(size, marked, drawn, hits int) float64 {
	if hits*size <= marked*drawn {
		return 0
	}
	sum := 1.0
	for k, term := hits, 1.0; k < min(marked, drawn) && term > sum*1e-9; k++ {
		term *= float64(marked-k) * float64(drawn-k) / (float64(k+1) * float64(size-marked-drawn+k+1))
		sum += term
	}
	return logChoose(marked, hits) + logChoose(size-marked, drawn-hits) - logChoose(size, drawn) + math.Log(sum)
}

func logChoose(n, k int) float64 {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}
