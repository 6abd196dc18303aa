// Command bench measures the built server over HTTP, on loopback, beside Apache
// Flink. docs/performance.md has the method and the figures. It reads /proc, so it
// needs Linux.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Parts    []string      `arg:"" optional:"" help:"What to measure; by default, all of ${parts}."`
	Events   int           `default:"5000000" help:"Lines in each input; scale takes ten times as many, and the two months twenty."`
	Runs     int           `default:"3" help:"Runs to take each median of."`
	Seed     uint64        `default:"1" help:"The seed of the inputs."`
	Emit     string        `default:"fired" enum:"all,fired,final" help:"The emit of the jobs that outgrow their memory."`
	FlinkLib string        `env:"FLINK_LIB" help:"The folder of Flink 2.1's jars. Without it, only Errata runs."`
	Dir      string        `help:"Where to keep inputs and data, on a real disk. By default, the temporary folder."`
	Server   string        `help:"Measure this server binary. By default, one is built from the working folder." type:"existingfile"`
	Soak     time.Duration `help:"Instead of the parts, run mixed writes, reads and retention for this long."`
	Profile  string        `help:"Write a CPU profile of the server's first seconds of ingest to this file."`
}

// bench is a scratch folder with the server's binary in it.
type bench struct {
	options
	scratch, binary string
	inputs          map[shape]string
}

type part struct {
	name    string
	measure func(*bench) error
}

var parts = []part{
	{"tumbling", tumbling.compare}, {"session", session.compare}, {"sliding", sliding.compare},
	{"corrections", corrected.compare}, {"nexmark", (*bench).nexmark},
	{"variants", (*bench).variants}, {"overlap", (*bench).overlap}, {"library", (*bench).library}, {"stages", (*bench).stages},
	{"scale", (*bench).scale},
	{"idempotency", (*bench).idempotency}, {"tokens", (*bench).tokens},
	{"small", (*bench).smallWrites}, {"latency", (*bench).latency}, {"one-correction", (*bench).oneCorrection},
	{"join", (*bench).join}, {"cluster", (*bench).cluster}, {"kafka", (*bench).kafka}, {"postgres", (*bench).postgres},
	{"month", (*bench).month}, {"many-rows", (*bench).manyRows}, {"many-keys", (*bench).manyKeys}, {"small-budget", (*bench).smallBudget},
	{"restated-month", (*bench).restatedMonth}, {"rewrites", (*bench).rewrites}, {"console", (*bench).console},
}

func main() {
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	b := bench{inputs: map[shape]string{}}
	cli := kong.Parse(&b.options, kong.Name("bench"), kong.Vars{"parts": fmt.Sprint(names)})
	for _, name := range b.Parts {
		if !slices.Contains(names, name) {
			cli.Fatalf("%s is not one of %v", name, names)
		}
	}
	if b.Runs < 1 || b.Events < 1 {
		cli.Fatalf("--runs and --events must be at least 1")
	}
	cli.FatalIfErrorf(b.run())
}

func (b *bench) run() (err error) {
	b.scratch, err = os.MkdirTemp(b.Dir, "errata-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.scratch)) }()
	b.binary = b.Server
	if b.binary == "" {
		b.binary = filepath.Join(b.scratch, "server")
		if err := command("go", "build", "-o", b.binary, "./cmd/server").Run(); err != nil {
			return fmt.Errorf("run this from the root of the repository: %w", err)
		}
	}
	if b.Soak > 0 {
		return b.soak()
	}
	for _, p := range parts {
		if len(b.Parts) == 0 || slices.Contains(b.Parts, p.name) {
			fmt.Printf("\n== %s\n", p.name)
			if err := p.measure(b); err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
		}
	}
	return nil
}

func command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Stderr = os.Stderr
	return cmd
}

// figures is named measurements over several runs.
type figures struct {
	names  []string
	values map[string][]float64
}

func (f *figures) add(name string, value float64) {
	if f.values == nil {
		f.values = map[string][]float64{}
	}
	if f.values[name] == nil {
		f.names = append(f.names, name)
	}
	f.values[name] = append(f.values[name], value)
}

func (f *figures) median(name string) float64 { return quantile(f.values[name], 0.5) }

func (f *figures) ratio(label, over, under string) {
	fmt.Printf("%-52s %12.2f\n", label, f.median(over)/f.median(under))
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}

// repeat measures once for each run, and prints the medians and the runs.
func (b *bench) repeat(measure func(*figures) error) (*figures, error) {
	f := new(figures)
	for range b.Runs {
		if err := measure(f); err != nil {
			return nil, err
		}
	}
	for _, name := range f.names {
		fmt.Printf("%-52s %12.2f   %.4g\n", name, f.median(name), f.values[name])
	}
	return f, nil
}
