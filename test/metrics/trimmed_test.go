package metrics

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/test/rig"
)

func TestABuildWithoutTheModuleAcceptsItsSetting(t *testing.T) {
	t.Parallel()
	rig.NeedProgram(t, "go")
	d := rig.Stdio().Prepare(t, everySecond(nil))
	d.Cmd.Path = filepath.Join(d.Root, filepath.Base(rig.Binary()))
	build := exec.Command("go", "build", "-tags", "nometrics", "-o", d.Cmd.Path, "a13n-envd/cmd/a13n-envd")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	assert.NilError(t, err, "%s", output)

	rig.Stdio().Launch(t, d)
	assert.Assert(t, !d.Offers(eip.DeviceMetrics))
	assert.NilError(t, d.Close())
	assert.Equal(t, strings.Count(d.Stderr.String(), "monitoring is ignored"), 1)
}
