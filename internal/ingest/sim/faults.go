package sim

import (
	"slices"
	"time"
)

// mishaps are what befalls a healthy site, with the odds in a million turns when Faults is 1.
// Lengths are in probe intervals; the default thresholds are 3 of them, and the silence limit 4.
var mishaps = [...]struct {
	odds  float64
	start func(*Fleet, *site)
}{
	{100, lasting(unreachable, 1, 2)}, // a blip, which debouncing hides
	{35, lasting(unreachable, 6, 40)},
	{35, lasting(unready, 6, 25)},
	{60, lasting(cutOff, 6, 40)},
	{4, lasting(flapping, 30, 120)},
	{0.5, lasting(dead, 500, 5000)},
	{40, func(f *Fleet, s *site) { s.nodeDown.begin(f, 10, 60) }},
	{25, func(f *Fleet, s *site) { s.onBattery.begin(f, 10, 60) }},
	{300, func(_ *Fleet, s *site) { s.restartPod() }},
}

func lasting(kind fault, least, most int) func(*Fleet, *site) {
	return func(f *Fleet, s *site) { s.fault, s.since, s.until = kind, f.now, f.now+f.intervals(least, most) }
}

func (f *Fleet) tryLuck(s *site) {
	luck := f.rand.Float64() * 1e6 / f.cfg.Faults
	if f.round == 1 {
		luck /= 50 // a real fleet is never found with nothing wrong, so catch up on what would be under way
	}
	for i := range mishaps {
		if luck -= mishaps[i].odds; luck < 0 {
			mishaps[i].start(f, s)
			return
		}
	}
}

// failCarriers starts the outages that are due.
func (f *Fleet) failCarriers() {
	const roundsBetweenOutages = 60_000 // a week, at the default interval
	if f.turn == 0 && len(f.cfg.Outages) == 0 && f.rand.Float64()*roundsBetweenOutages < f.cfg.Faults {
		f.cut(CarrierOutage{Carrier: carriers[f.rand.IntN(len(carriers))], After: f.now, For: f.intervals(30, 180), Trickle: f.intervals(6, 30)})
	}
	for i := len(f.outages) - 1; i >= 0; i-- {
		outage := &f.outages[i]
		if outage.After > f.now {
			continue
		}
		f.cut(*outage)
		if outage.After += outage.Every; outage.Every <= 0 {
			f.outages = slices.Delete(f.outages, i, i+1)
		}
	}
}

func (f *Fleet) cut(outage CarrierOutage) {
	for i := range f.sites {
		s := &f.sites[i]
		if s.carrier() != outage.Carrier || s.until == forever {
			continue
		}
		back := outage.After + outage.For + time.Duration(f.rand.Float64()*float64(outage.Trickle))
		switch {
		case i/len(carriers) < outage.StayDead:
			s.fault, s.until = dead, forever
			f.gone++
		case s.silent():
			s.until = max(s.until, back)
		default:
			s.fault, s.since, s.until = cutOff, outage.After, back
		}
	}
}
