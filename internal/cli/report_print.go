package cli

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/query/availability"
)

func (r *reporter) print(result availability.Result) error {
	r.noteBeyond(r.query.To, result.To)
	for _, warning := range result.Warnings {
		r.notef("warning: %s", warning)
	}
	if len(result.Items) > 0 && result.Total.Availability == nil && r.query.Terms.Condition != "" {
		r.notef("warning: %s was never True or False in the time that counts; is that the name of a condition?", r.query.Terms.Condition)
	}
	switch {
	case r.query.Cluster != "" && len(result.Items) == 0:
		return fmt.Errorf("cluster %q not found from %s to %s", r.query.Cluster, stamp(result.From), stamp(result.To))
	case r.output == formatJSON:
		return printJSON(r.stdout, result)
	case r.output == formatCSV:
		return printReportCSV(r.stdout, r.query, result.Items)
	case len(result.Items) == 0:
		r.notef("No clusters found from %s to %s.", stamp(result.From), stamp(result.To))
		return nil
	}
	r.notef("from %s to %s", stamp(result.From), stamp(result.To))
	headings := reportHeadings(r.query, "UP DOWN CUT-OFF UNKNOWN MAINTENANCE OUTAGES AVAILABILITY SILENT MTTR", "MISSED BUDGET-LEFT")
	t := newTable(r.stdout, strings.Fields(strings.ToUpper(strings.Join(headings, " ")))...)
	for _, row := range result.Items {
		t.row(reportCells(row, span, percentage)[:len(headings)]...)
	}
	if err := t.Flush(); err != nil || len(result.Causes) == 0 {
		return err
	}
	fmt.Fprintln(r.stdout)
	t = newTable(r.stdout, "CAUSE", "COST", "CLUSTERS")
	for _, cost := range result.Causes {
		t.row(cost.Cause, span(cost.Time), strconv.Itoa(cost.Clusters))
	}
	return t.Flush()
}

func reportHeadings(q api.Query, always, ofTarget string) []string {
	lead := []string{"cluster"}
	if q.By != "" {
		lead = []string{q.By, "clusters"}
	}
	if q.Terms.Target > 0 {
		always += " " + ofTarget
	}
	return append(lead, strings.Fields(always)...)
}

// reportCells ends with the two cells about a target.
func reportCells(row availability.Row, length func(availability.Millis) string, share func(float64) string) []string {
	cells := []string{row.Key()}
	if row.Value != nil {
		cells = append(cells, strconv.Itoa(row.Clusters))
	}
	return append(cells, length(row.Up), length(row.Down), length(row.CutOff), length(row.Unknown), length(row.Maintenance), strconv.Itoa(row.Outages),
		orEmpty(row.Availability, share), length(row.Silent), orEmpty(row.MTTR, length), orEmpty(row.Missed, strconv.FormatBool), orEmpty(row.BudgetLeft, length))
}

func orEmpty[T any](value *T, word func(T) string) string {
	if value == nil {
		return ""
	}
	return word(*value)
}

// percentage rounds down, so that only a cluster that was never down has 100%.
func percentage(share float64) string {
	return strconv.FormatFloat(math.Floor(share*100_000+1e-9)/1000, 'f', 3, 64) + "%"
}

// printReportCSV guards only the first cell: the others are numbers, which may be negative.
func printReportCSV(w io.Writer, q api.Query, rows []availability.Row) error {
	records := [][]string{reportHeadings(q,
		"upSeconds downSeconds cutOffSeconds unknownSeconds maintenanceSeconds outages availability silentSeconds mttrSeconds", "missedTarget errorBudgetLeftSeconds")}
	for _, row := range rows {
		cells := reportCells(row, availability.Millis.String, func(share float64) string { return strconv.FormatFloat(share, 'f', -1, 64) })
		records = append(records, cells[:len(records[0])])
	}
	for _, record := range records {
		record[0] = inert(record[0])
	}
	return csv.NewWriter(w).WriteAll(records)
}
