package cli

import (
	"io"
	"strings"

	"github.com/fleetstream/fleetstream/internal/query/tabular"
)

// grid is rows of text under headings.
type grid interface {
	row(cells ...string)
	Flush() error
}

// newGrid returns a table, or CSV if that is the format.
func newGrid(w io.Writer, output format, headings ...string) grid {
	if output != formatCSV {
		return newTable(w, headings...)
	}
	return csvGrid{tabular.New(w, strings.Split(strings.ToLower(strings.Join(headings, "\n")), "\n")...)}
}

type csvGrid struct{ tabular.Writer }

func (s csvGrid) row(cells ...string) { s.Row(cells...) }
