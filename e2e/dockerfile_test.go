package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestDockerfileCopiesTheServersSources(t *testing.T) {
	t.Parallel()
	check(t, readSources())
	dockerfile, err := os.ReadFile("../Dockerfile")
	check(t, err)
	ignored, err := os.ReadFile("../.dockerignore")
	check(t, err)
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "../cmd/server")
	// An embedded file lies below its package's folder, so the top folders cover those too.
	topFolder := regexp.MustCompile(`(?m)^github\.com/errata-stream/errata(?:/([^/\n]+)|$)`)
	packages := topFolder.FindAllStringSubmatch(succeed(t, list), -1)
	equal(t, "the server has packages", len(packages) > 0, true)
	contains(t, "the Dockerfile", string(dockerfile), "\nCOPY . .\n")
	for _, match := range packages {
		folder := cmp.Or(match[1], "*.go") // The package at the module's root has no folder.
		equal(t, ".dockerignore lets "+folder+" through", slices.Contains(strings.Fields(string(ignored)), "!"+folder), true)
	}
}
