package audit

import (
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/internal/events"
	"a13n-envd/internal/registry"
	"a13n-envd/internal/sandbox"
)

func TestEveryMethodIsRecordedOrDeliberatelyNot(t *testing.T) {
	a := &auditor{device: &registry.Device{Sandbox: new(sandbox.Settings)}}
	for _, method := range eip.Methods() {
		describe := recorded[method.Name]
		assert.Check(t, (describe != nil) != unrecorded[method.Name], "list %s in exactly one of recorded and unrecorded", method.Name)
		if describe != nil {
			// A describer must cope with the method's own types, and with a failure's lack of a result.
			params, result := method.Zero()
			request := events.Request{Method: method.Name, Params: params}
			describe(a, &events.RequestAnswered{Request: request, Result: result})
			describe(a, &events.RequestAnswered{Request: request, Error: eip.Errorf(eip.Denied, "no")})
		}
	}
}
