package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"a13n-envd/eip"
	"a13n-envd/internal/sandbox"
)

// checkReport is what check found. Its JSON is for scripts, and so only ever gains members.
type checkReport struct {
	OK          bool            `json:"ok"`
	Problem     string          `json:"problem,omitempty"`
	Device      *deviceSummary  `json:"device,omitzero"`
	RoundTripMS *float64        `json:"round_trip_ms,omitzero"`
	Settings    []setting       `json:"settings,omitzero"`
	Methods     []string        `json:"methods,omitempty"`
	Extensions  []string        `json:"extensions,omitempty"`
	View        []sandbox.Entry `json:"view,omitempty"`
	Variables   []string        `json:"variables,omitempty"`
	Kernel      []facility      `json:"kernel,omitempty"`
	Notes       []string        `json:"notes,omitempty"`
}

type deviceSummary struct {
	URL              string `json:"url,omitempty"`
	Daemon           string `json:"daemon,omitempty"`
	ID               string `json:"id"`
	Name             string `json:"name,omitempty"`
	System           string `json:"system,omitempty"`
	WorkingDirectory string `json:"working_directory"`
	Sandbox          string `json:"sandbox"`
	Egress           string `json:"egress"`
	Identity         string `json:"identity,omitempty"`
}

type setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Layer string `json:"layer"`
}

type facility struct {
	Name      string `json:"name"`
	NeededFor string `json:"needed_for"`
	Available bool   `json:"available"`
	Remedy    string `json:"remedy,omitempty"`
}

func (r *checkReport) describe(device eip.DeviceDescriptor) {
	boundary := &device.Boundary
	r.Methods = device.AvailableMethods
	r.Device = &deviceSummary{
		ID: string(device.DeviceID), WorkingDirectory: string(device.DefaultWorkingDirectory),
		Sandbox: string(boundary.Sandbox.Mode), Egress: string(boundary.Egress),
	}
	if device.DisplayName != nil {
		r.Device.Name = *device.DisplayName
	}
	if system := device.SystemInfo; system != nil {
		r.Device.System = strings.TrimSpace(cmp.Or(system.OSVersion, string(system.OS)) + " " + system.Architecture)
	}
	if id := boundary.Identity; id != nil {
		r.Device.Identity = fmt.Sprintf("%d:%d", id.UID, id.GID)
	}
}

func (r *checkReport) describeView(settings *sandbox.Settings) (err error) {
	r.View, err = settings.Describe()
	r.Variables = settings.Variables()
	if settings.Developer {
		r.Notes = append(r.Notes, "this is the developer's view, which run and mcp have by default, and a daemon only with --view developer")
	}
	return err
}

func (r *checkReport) print(out io.Writer) error {
	table := newTable(out)
	section := func(title string, rows [][]string) {
		if len(rows) > 0 {
			fmt.Fprintln(table, title)
			for _, row := range rows {
				for _, cell := range row {
					fmt.Fprint(table, "\t", printable(cell))
				}
				fmt.Fprintln(table)
			}
			fmt.Fprintln(table)
		}
	}
	section("Device", r.deviceRows())
	section("Settings that differ from their defaults", r.settingRows())
	section("Methods", methodRows(append(r.Methods, r.Extensions...)))
	section("What a session sees", r.viewRows())
	section("Variables that commands inherit", variableRows(r.Variables))
	section("This kernel, for this account", r.kernelRows())
	for _, note := range r.Notes {
		fmt.Fprintf(table, "note: %s\n", printable(note))
	}
	if r.OK && r.RoundTripMS != nil {
		fmt.Fprintf(table, "ok: the device answers in %.2f ms\n", *r.RoundTripMS)
	} else if r.OK {
		fmt.Fprintln(table, "ok: the configuration is valid")
	}
	return table.Flush()
}

func (r *checkReport) deviceRows() (rows [][]string) {
	if d := r.Device; d != nil {
		rows = [][]string{
			{"url", d.URL}, {"daemon", d.Daemon}, {"id", d.ID}, {"name", d.Name}, {"system", d.System},
			{"working directory", d.WorkingDirectory}, {"runs as", d.Identity}, {"sandbox", d.Sandbox}, {"egress", d.Egress},
		}
	}
	return slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
}

func (r *checkReport) settingRows() (rows [][]string) {
	for _, s := range r.Settings {
		rows = append(rows, []string{s.Name, s.Value + "  (" + s.Layer + ")"})
	}
	if r.Settings != nil && rows == nil {
		return [][]string{{"none"}}
	}
	return rows
}

// methodRows groups sorted names by what comes before their dot.
func methodRows(methods []string) (rows [][]string) {
	for _, method := range methods {
		family, name, _ := strings.Cut(method, ".")
		if last := len(rows) - 1; last >= 0 && rows[last][0] == family {
			rows[last][1] += " " + name
		} else {
			rows = append(rows, []string{family, name})
		}
	}
	if len(methods) > 0 && !slices.Contains(methods, eip.ShellExec.Name) {
		rows = append(rows, []string{"(no commands)", "full_control, trusted_executable_roots or shell_profiles turns them on"})
	}
	return rows
}

func (r *checkReport) viewRows() (rows [][]string) {
	for _, entry := range r.View {
		rows = append(rows, []string{entry.Access, entry.Path, entry.Why})
	}
	return rows
}

func variableRows(names []string) (rows [][]string) {
	const perRow = 8
	for some := range slices.Chunk(names, perRow) {
		rows = append(rows, []string{strings.Join(some, " ")})
	}
	return rows
}

func (r *checkReport) kernelRows() (rows [][]string) {
	for _, f := range r.Kernel {
		if rows = append(rows, []string{f.Name, yesNo(f.Available), "for " + f.NeededFor}); !f.Available {
			rows = append(rows, []string{"", "", f.Remedy})
		}
	}
	return rows
}
