// Command release builds the release archives. The same source, version and Go toolchain
// give the same bytes. Run it from the repository's root.
package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/alecthomas/kong"
)

type options struct {
	Version  string   `arg:"" help:"The release, such as v0.1.0."`
	Platform []string `default:"${platforms}" enum:"${platforms}" help:"The platforms to build for."`
	Out      string   `default:"dist" help:"The folder for the archives."`
}

const platforms = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"

var versionForm = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

func (o *options) Validate() error {
	if !versionForm.MatchString(o.Version) {
		return errors.New("give a version such as v0.1.0 or v0.1.0-rc.1")
	}
	return nil
}

func main() {
	var o options
	cli := kong.Parse(&o, kong.Name("release"), kong.Description("Builds the release archives."), kong.Vars{"platforms": platforms})
	cli.FatalIfErrorf(run(&o))
}

func run(o *options) error {
	documents, err := readDocuments(os.DirFS("."))
	if err != nil {
		return fmt.Errorf("%w: run this from the repository's root", err)
	}
	if err := os.MkdirAll(o.Out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, platform := range o.Platform {
		system, arch, _ := strings.Cut(platform, "/")
		programs, err := buildPrograms(o.Version, system, arch)
		if err != nil {
			return fmt.Errorf("building for %s: %w", platform, err)
		}
		name, archive, err := pack(fmt.Sprintf("errata_%s_%s_%s", o.Version, system, arch), system, append(programs, documents...))
		if err != nil {
			return err
		}
		if err := save(filepath.Join(o.Out, name), archive); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return save(filepath.Join(o.Out, "errata_"+o.Version+"_checksums.txt"), sums)
}

func save(path string, content []byte) error {
	fmt.Println(path)
	return os.WriteFile(path, content, 0o644)
}
