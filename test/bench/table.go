package main

import (
	"fmt"
	"log"
	"math"
	"slices"
	"strconv"
	"strings"
)

// table collects samples, and shows their medians. Rows and columns come in the order of their first use.
type table struct {
	title, corner string
	footnote      string
	rows, columns []string
	samples       map[cell][]float64
}

type cell struct{ row, column string }

func newTable(title, corner string) *table {
	return &table{title: title, corner: corner, samples: map[cell][]float64{}}
}

// record adds a sample and shows it as progress.
func (t *table) record(row, column string, value float64) {
	log.Printf("  %s, %s: %s", row, column, figure(value))
	t.add(row, column, value)
}

// add leaves out a value that is not a number.
func (t *table) add(row, column string, value float64) {
	if math.IsNaN(value) {
		return
	}
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	if !slices.Contains(t.columns, column) {
		t.columns = append(t.columns, column)
	}
	t.samples[cell{row, column}] = append(t.samples[cell{row, column}], value)
}

func (t *table) median(row, column string) float64 { return median(t.samples[cell{row, column}]) }

// addRatio adds a row that divides one row's medians by another's.
func (t *table) addRatio(row, dividend, divisor string) {
	for _, column := range t.columns {
		t.add(row, column, t.median(dividend, column)/t.median(divisor, column))
	}
}

func (t *table) markdown() string {
	if len(t.rows) == 0 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n### %s\n\n| %s | %s |\n| --- |%s\n", t.title, t.corner, strings.Join(t.columns, " | "), strings.Repeat(" ---: |", len(t.columns)))
	for _, row := range t.rows {
		fmt.Fprintf(&text, "| %s |", row)
		for _, column := range t.columns {
			fmt.Fprintf(&text, " %s |", figure(t.median(row, column)))
		}
		text.WriteString("\n")
	}
	if t.footnote != "" {
		fmt.Fprintf(&text, "\n%s\n", t.footnote)
	}
	return text.String()
}

func median(samples []float64) float64 {
	if len(samples) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// figure gives three digits, or a whole number with commas.
func figure(value float64) string {
	switch {
	case math.IsNaN(value):
		return "–"
	case value < 0:
		return "-" + figure(-value)
	case value < 100:
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func count(n int) string { return figure(float64(n)) }
