package settings

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/internal/config"
	"a13n-envd/internal/sandbox"
)

// FuzzRestoredBoundary saves the boundary of one document, and starts again with another. With none it gets the
// same boundary, and with any other a refusal or one that is no wider.
func FuzzRestoredBoundary(f *testing.F) {
	dir := newFolder(f)
	const controlled = `{"egress":{"mode":"controlled","allow_hosts":["a.com"]},"execution":{"allow_sudo":false}}`
	documents := []string{`{}`, restricted(`@/.`), controlled, `{"egress":{"mode":"deny"}}`, `{"sandbox":null,"egress":{"mode":"inherit"}}`}
	for _, first := range documents {
		for _, second := range documents {
			f.Add(first, second)
		}
	}
	start := func(document string, saved sandbox.Saved) (*loaded, error) {
		in := config.Input{Base: []byte(dir.expand(document)), RuntimeOptional: true}
		in.Restore = func(cfg *config.Config) error { return saved.Restore(cfg, "the saved boundary") }
		if saved == nil {
			in.Restore = nil
		}
		return load(in, linux(0, 0))
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		original, err := start(first, nil)
		if err != nil {
			return
		}
		saved := sandbox.Capture(original.Config)
		same, err := start(`{}`, saved)
		assert.NilError(t, err)
		var want, got any
		for place, boundary := range map[*any]sandbox.Saved{&want: saved, &got: sandbox.Capture(same.Config)} {
			text, _ := json.Marshal(boundary)
			assert.NilError(t, json.Unmarshal(text, place))
		}
		assert.Assert(t, reflect.DeepEqual(got, want), "%v became %v", want, got)

		changed, err := start(second, saved)
		if err != nil {
			return
		}
		before, after := saved.Summary(), sandbox.Capture(changed.Config).Summary()
		within := func(some, all []string) bool {
			return !slices.ContainsFunc(some, func(one string) bool { return !slices.Contains(all, one) })
		}
		files := !before.Sandbox || after.Sandbox && within(after.Write, before.Write) && within(after.Read, before.Read) && within(before.Hidden, after.Hidden)
		network := before.Network == sandbox.EgressInherit || after.Network == sandbox.EgressDeny || after.Network == before.Network && within(after.Allowed, before.Allowed)
		assert.Assert(t, files && network, "%s became %s", before, after)
	})
}
