package mutation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/fleetstream/fleetstream/events"
)

// unbounded is the max of the highest grade.
const unbounded events.Quantity = "9223372036854775807"

// DefaultModels returns the nine grades, by cpu and memory, of a cluster that declares none.
func DefaultModels() []events.ResourceModel {
	cpu := [...]events.Quantity{"0", "1", "2", "4", "8", "16", "32", "64", "128", unbounded}
	memory := [...]events.Quantity{"0", "4Gi", "16Gi", "32Gi", "64Gi", "128Gi", "256Gi", "512Gi", "1Ti", unbounded}
	models := make([]events.ResourceModel, len(cpu)-1)
	for i := range models {
		models[i] = events.ResourceModel{Grade: uint32(i), Ranges: []events.ResourceRange{
			{Name: "cpu", Min: cpu[i], Max: cpu[i+1]},
			{Name: "memory", Min: memory[i], Max: memory[i+1]},
		}}
	}
	return models
}

// standardModels returns a sorted copy of the models that is open at both ends, with quantities
// spelled as Kubernetes prints them.
func (v *validator) standardModels(given []events.ResourceModel) []events.ResourceModel {
	if len(given) == 0 {
		return DefaultModels()
	}
	models := slices.Clone(given)
	slices.SortStableFunc(models, func(a, b events.ResourceModel) int { return cmp.Compare(a.Grade, b.Grade) })
	for i := range models {
		models[i].Ranges = slices.Clone(models[i].Ranges)
		if err := standardize(models, i); err != nil {
			v.failf("spec.resourceModels", "grade %d %v", models[i].Grade, err)
			return nil
		}
	}
	return models
}

// standardize rewrites and checks grade i, given that those below it are done.
func standardize(models []events.ResourceModel, i int) error {
	ranges := models[i].Ranges
	sameResource := func(a, b events.ResourceRange) bool { return a.Name == b.Name }
	switch {
	case len(ranges) == 0:
		return errors.New("has no ranges")
	case i > 0 && models[i].Grade == models[i-1].Grade:
		return errors.New("is listed twice")
	case !slices.EqualFunc(ranges, models[0].Ranges, sameResource):
		return fmt.Errorf("must list the same resources as grade %d, in the same order", models[0].Grade)
	}
	for j := range ranges {
		r := &ranges[j]
		if slices.ContainsFunc(ranges[:j], func(other events.ResourceRange) bool { return sameResource(other, *r) }) {
			return fmt.Errorf("lists %+.64q twice", r.Name)
		}
		floor := events.Quantity("0")
		if i == 0 {
			r.Min = floor
		} else {
			floor = models[i-1].Ranges[j].Max
		}
		if i == len(models)-1 {
			r.Max = unbounded
		}
		if err := respell(r, floor); err != nil {
			return fmt.Errorf("%w for %+.64q", err, r.Name)
		}
	}
	return nil
}

// respell checks that a range starts at floor and holds something, and gives its bounds their usual spelling.
func respell(r *events.ResourceRange, floor events.Quantity) error {
	start, startErr := floor.Parse()
	low, lowErr := cmp.Or(r.Min, "0").Parse()
	high, highErr := cmp.Or(r.Max, "0").Parse()
	if errors.Join(startErr, lowErr, highErr) != nil {
		return errors.New("has a bound that is not a quantity")
	}
	r.Min, r.Max = events.Quantity(low.String()), events.Quantity(high.String())
	switch {
	case low.Cmp(start) != 0:
		return fmt.Errorf("must have min %s, the max of the grade below,", floor)
	case high.Cmp(low) <= 0:
		return errors.New("must have a max above its min")
	}
	return nil
}
