// Package layout holds the source to the rules that keep its parts apart, for every system and set of tags.
package layout

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/test/rig"
)

const module = "a13n-envd/"

var systems = []string{"darwin", "linux", "windows"}

// mayImport gives, for each part, the other parts that it may import. The first row that fits counts, and
// a part may always import what lies below it.
var mayImport = []struct{ part, allowed string }{
	{"cmd", "eip internal modules platform"},
	{"modules/*", "eip platform/* " + sharedPackages},
	{"internal/daemon", "eip internal platform/. modules/transport"},
	{"internal/device", "eip platform/. " + sharedPackages},
	{"internal/registry", "eip platform/. internal/buffers internal/config internal/confine internal/events internal/quota internal/sandbox internal/transfer"},
	{"internal/config", "platform/. internal/textfile"},
	{"internal/*", "eip platform/. " + sharedPackages},
	{"eip/client", "eip/. internal/buffers internal/dial"},
	{"eip", "internal/buffers"},
	{"platform/.", ""},
	{"platform", "eip/. internal/buffers"},
}

// sharedPackages leaves out the device, which only the daemon may know.
const sharedPackages = "internal/buffers internal/config internal/dial internal/expiry internal/filetree internal/quota internal/refusals " +
	"internal/confine internal/events internal/sandbox internal/wire internal/registry internal/stack internal/state internal/textfile internal/transfer"

// homes gives the only parts that may import a library.
var homes = map[string]string{
	"github.com/spf13/cobra":          "cmd",
	"github.com/spf13/viper":          "internal/config",
	"github.com/gorilla/websocket":    "modules/transport eip/client",
	"github.com/modelcontextprotocol": "modules/mcp",
	"github.com/Microsoft/go-winio":   "platform/control",
	"github.com/creack/pty":           "platform",
	"golang.org/x/sys":                "platform",
	"github.com/ebitengine/purego":    "platform/darwin",
	"encoding/json":                   "",
	"github.com/shirou/gopsutil":      "platform/darwin/metrics platform/windows/metrics platform/sensor",
	"gotest.tools":                    "",
	"testing":                         "",
	"C":                               "",
}

// optional gives what each module brings, and its tag "no" + name must leave out.
var optional = map[string]string{
	"audit":    "modules/audit platform/control",
	"egress":   "modules/egress platform/linux/capture golang.org/x/net/dns",
	"computer": "modules/computer platform/desktop platform/linux/x11 platform/darwin/quartz platform/windows/win32",
	"mcp":      "modules/mcp github.com/modelcontextprotocol golang.org/x/image image",
	"metrics":  "modules/metrics platform/sensor platform/linux/metrics platform/darwin/metrics platform/windows/metrics google.golang.org/protobuf",
}

// within returns the part, of those listed, that a package lies in. "a/." is a alone, and "a/*" each folder of a.
func within(path, parts string) (string, bool) {
	for part := range strings.FieldsSeq(parts) {
		if parent, each := strings.CutSuffix(part, "*"); each && strings.HasPrefix(path, parent) {
			folder, _, _ := strings.Cut(path[len(parent):], "/")
			return parent + folder, true
		}
		if path+"/." == part || strings.HasPrefix(path+"/", part+"/") || part == path+"/*" {
			return part, true
		}
	}
	return "", false
}

type linkedPackage struct {
	ImportPath string
	Imports    []string
	Module     struct {
		Path string
		Main bool
	}
	DefaultGODEBUG string
}

// linked lists the packages of one build of the daemon, ours without the module's name.
func linked(t *testing.T, system string, tags ...string) (packages []linkedPackage) {
	list := exec.Command("go", "list", "-deps", "-json=ImportPath,Imports,Module,DefaultGODEBUG", "-tags", strings.Join(tags, ","), module+"cmd/a13n-envd")
	list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=1"), os.Stderr
	output, err := list.Output()
	assert.NilError(t, err)
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p linkedPackage
		assert.NilError(t, decoder.Decode(&p))
		p.ImportPath = strings.TrimPrefix(p.ImportPath, module)
		packages = append(packages, p)
	}
	return packages
}

func needGo(t *testing.T) {
	rig.NeedProgram(t, "go")
	rig.DependOnSource()
}

// optionalModules lists the modules that cmd can leave out.
func optionalModules(t *testing.T) (names []string) {
	files, _ := filepath.Glob("../../cmd/a13n-envd/without_*.go")
	for _, file := range files {
		name := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(file), "without_"), ".go")
		assert.Assert(t, optional[name] != "", "say in this test what the module %s brings", name)
		names = append(names, name)
	}
	assert.Assert(t, len(names) > 0)
	return names
}

func TestEveryBuildKeepsTheImportRules(t *testing.T) {
	needGo(t)
	modules := optionalModules(t)
	for _, system := range systems {
		// None left out, each alone, and all.
		sets := []int{0, 1<<len(modules) - 1}
		for i := range modules {
			sets = append(sets, 1<<i)
		}
		for _, set := range sets {
			var tags []string
			for i, name := range modules {
				if set>>i&1 == 1 {
					tags = append(tags, "no"+name)
				}
			}
			t.Run(strings.Join(append([]string{system}, tags...), ","), func(t *testing.T) {
				t.Parallel()
				packages := linked(t, system, tags...)
				for _, p := range packages {
					if p.Module.Main {
						checkImports(t, p)
					}
				}
				for _, name := range modules {
					checkOmission(t, packages, name, slices.Contains(tags, "no"+name))
				}
			})
		}
	}
}

func TestNothingLinksWhatWritesToTheWindowsRegistryAtStart(t *testing.T) {
	needGo(t)
	for _, p := range linked(t, "windows") {
		assert.Check(t, p.ImportPath != "github.com/shirou/gopsutil/v4/disk", "its init function sets a value under HKEY_LOCAL_MACHINE")
	}
}

func checkImports(t *testing.T, p linkedPackage) {
	allowed := ""
	for _, rule := range mayImport {
		if part, fits := within(p.ImportPath, rule.part); fits {
			allowed = part + " " + rule.allowed
			break
		}
	}
	for _, imported := range p.Imports {
		if own, ours := strings.CutPrefix(imported, module); ours {
			_, ok := within(own, allowed)
			assert.Check(t, ok, "%s may not import %s", p.ImportPath, own)
			_, system := within(own, "platform/native platform/posix platform/linux/. platform/darwin/. platform/windows/.")
			_, behindSeam := within(p.ImportPath, "cmd platform")
			assert.Check(t, behindSeam || !system, "%s may reach %s only through package platform", p.ImportPath, own)
		}
		for library, parts := range homes {
			if _, used := within(imported, library); used {
				_, atHome := within(p.ImportPath, parts)
				assert.Check(t, atHome, "%s may not import %s", p.ImportPath, imported)
			}
		}
	}
}

func checkOmission(t *testing.T, packages []linkedPackage, name string, omitted bool) {
	var brought []string
	for _, p := range packages {
		if _, ok := within(p.ImportPath, optional[name]); ok {
			brought = append(brought, p.ImportPath)
		}
	}
	assert.Check(t, omitted == (brought == nil), "of the module %s, this build links %v", name, brought)
}
