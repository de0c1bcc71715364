package cli

import (
	"encoding/csv"
	"io"
	"strings"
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
	s := csvGrid{csv.NewWriter(w)}
	s.row(strings.Split(strings.ToLower(strings.Join(headings, "\n")), "\n")...)
	return s
}

type csvGrid struct{ out *csv.Writer }

func (s csvGrid) row(cells ...string) {
	record := make([]string, len(cells))
	for i, cell := range cells {
		record[i] = inert(cell)
	}
	_ = s.out.Write(record) // Flush reports it
}

func (s csvGrid) Flush() error {
	s.out.Flush()
	return s.out.Error()
}

// inert keeps a spreadsheet from taking a cell for a formula.
func inert(cell string) string {
	if cell = printable(cell); strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
		return "'" + cell
	}
	return cell
}
