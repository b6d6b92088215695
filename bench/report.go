package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"time"

	"a13n-envd/eip"
)

// report prints a Markdown table, a row at a time.
type report struct {
	out    io.Writer
	ratios []float64
	// failure is set if our own daemon failed a row.
	failure error
}

func newReport(out io.Writer, o *options) *report {
	r := &report{out: out}
	fmt.Fprintf(out, "carrier %s, confined %t, scale %d\n\n", o.carrier, o.confined, o.scale)
	r.line("Workload", "Ours", "Peer", "Ratio", "Goal")
	r.line("---", "---:", "---:", "---:", "---:")
	return r
}

func (r *report) line(name, ours, peer, ratio, goal string) {
	fmt.Fprintf(r.out, "| %-52s | %10s | %10s | %7s | %-9s |\n", name, ours, peer, ratio, goal)
}

func (r *report) add(workload row, timings []timing) {
	cells := []string{"", ""}
	for i, t := range timings {
		cells[i] = t.String()
	}
	if err := timings[0].err; err != nil && !errors.Is(err, errSkipped) {
		r.failure = errors.Join(r.failure, fmt.Errorf("%s: %w", workload.name, err))
	}
	if len(timings) == 2 && timings[1].err != nil {
		peer := "the published daemon"
		if workload.peer != nil {
			peer = workload.peer.name
		}
		fmt.Fprintf(os.Stderr, "bench: %s, at %q: %v\n", peer, workload.name, timings[1].err)
	}
	if workload.peer == nil {
		workload.goal = cmp.Or(workload.goal, 1)
	}
	var ratio, goal string
	if workload.goal > 0 {
		goal = strconv.FormatFloat(workload.goal, 'f', -1, 64) + "x"
	}
	if len(timings) == 2 && timings[0].err == nil && timings[1].err == nil {
		times := float64(timings[1].median) / float64(timings[0].median)
		ratio = fmt.Sprintf("%.2fx", times)
		if times < workload.goal {
			goal += " miss"
		}
		if workload.inMean() {
			r.ratios = append(r.ratios, times)
		}
	}
	r.line(workload.name, cells[0], cells[1], ratio, goal)
}

func (t timing) String() string {
	_, refused := errors.AsType[*eip.Error](t.err)
	milliseconds := float64(t.median) / float64(time.Millisecond)
	switch {
	case errors.Is(t.err, errSkipped):
		return "skipped"
	case refused:
		return "refused"
	case t.err != nil:
		return "failed"
	case milliseconds < 1:
		return fmt.Sprintf("%.3f ms", milliseconds)
	case milliseconds < 10:
		return fmt.Sprintf("%.2f ms", milliseconds)
	default:
		return fmt.Sprintf("%.1f ms", milliseconds)
	}
}

func (r *report) summarize() {
	if len(r.ratios) == 0 {
		return
	}
	sum := 0.0
	for _, ratio := range r.ratios {
		sum += math.Log(ratio)
	}
	r.line(fmt.Sprintf("Geometric mean of %d rows", len(r.ratios)), "", "", fmt.Sprintf("%.2fx", math.Exp(sum/float64(len(r.ratios)))), "4x")
}

func (r *report) addMemory(name string, bytes []int64) {
	if bytes[0] == 0 {
		return
	}
	cells := []string{"", "", ""}
	for i, size := range bytes {
		cells[i] = fmt.Sprintf("%.1f MiB", float64(size)/(1<<20))
	}
	if len(bytes) == 2 {
		cells[2] = fmt.Sprintf("%.1fx", float64(bytes[1])/float64(bytes[0]))
	}
	r.line(name, cells[0], cells[1], cells[2], "")
}
