package web

import "strconv"

// pager is a place in a long list.
type pager struct {
	// First and Last count from 1.
	First, Last, Total int
	Previous, Next     string
}

// turnTo goes to the nearest page that exists, and returns the number of rows before it.
func (p *pager) turnTo(q view, size int) (skip int) {
	pages := (p.Total + size - 1) / size
	page := max(1, min(q.Page, pages))
	skip = (page - 1) * size
	p.First, p.Last = skip+1, min(skip+size, p.Total)
	if page > 1 {
		p.Previous = q.With("page", strconv.Itoa(page-1))
	}
	if page < pages {
		p.Next = q.With("page", strconv.Itoa(page+1))
	}
	return skip
}

// paged is one page of a list.
type paged[T any] struct {
	pager
	Rows []T
}

func pageOf[T any](all []T, q view, size int) (p paged[T]) {
	p.Total = len(all)
	skip := p.turnTo(q, size)
	p.Rows = all[skip:p.Last]
	return p
}
