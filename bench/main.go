// Command bench measures the built server over HTTP, on loopback.
// docs/performance.md has the method and the figures.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/alecthomas/kong"
)

const module = "github.com/errata-stream/errata"

type options struct {
	Events int    `default:"5000000" help:"Lines in the input."`
	Runs   int    `default:"3" help:"Runs to take the median of."`
	Dir    string `help:"Where to keep the input and the data; it should be on a real disk. By default, the temporary folder."`
}

// bench is a scratch folder with the server's binary in it.
type bench struct {
	options
	scratch, binary string
}

func main() {
	var b bench
	cli := kong.Parse(&b.options, kong.Name("bench"))
	cli.FatalIfErrorf(b.run())
}

func (b *bench) run() (err error) {
	if b.scratch, err = os.MkdirTemp(b.Dir, "errata-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.scratch)) }()
	b.binary = filepath.Join(b.scratch, "server")
	if _, err := goTool("build", "-o", b.binary, module+"/cmd/server"); err != nil {
		return err
	}
	input, err := goTool("run", "bench/gen.go", "-n", strconv.Itoa(b.Events))
	if err != nil {
		return fmt.Errorf("run this from the root of the repository: %w", err)
	}
	var rates []float64
	for run := range b.Runs {
		rate, err := b.ingest(input)
		if err != nil {
			return err
		}
		fmt.Printf("run %d: %.0f events/s\n", run+1, rate)
		rates = append(rates, rate)
	}
	fmt.Printf("tumbling 10 s, %d events: %.0f events/s, the median of %d\n", b.Events, median(rates), b.Runs)
	return nil
}

func goTool(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Stderr = os.Stderr
	return cmd.Output()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
