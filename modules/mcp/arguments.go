package mcp

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"a13n-envd/eip"
)

// decodeArguments fills in a pointer to a tool's arguments. Unlike the SDK, it takes a null as an absent
// argument, since a model in a strict mode has no other way to leave one out.
func decodeArguments(schema *jsonschema.Schema, text []byte, arguments any) error {
	var given map[string]jsontext.Value
	if len(text) == 0 {
		text = []byte("{}")
	}
	if err := json.Unmarshal(text, &given); err != nil {
		return explainJSON(schema, err)
	}
	maps.DeleteFunc(given, func(_ string, value jsontext.Value) bool { return value.Kind() == 'n' })
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if schema.Properties[name] == nil {
			return fmt.Errorf("there is no argument %q", eip.Abbreviate(name))
		}
	}
	for _, name := range schema.Required {
		if given[name] == nil {
			return fmt.Errorf("%s is missing", name)
		}
	}
	return explainJSON(schema, json.Unmarshal(text, arguments, wholeNumbers))
}

// wholeNumbers takes 5.0 and 5e3 as integers, as JSON Schema does.
var wholeNumbers = json.WithUnmarshalers(json.UnmarshalFunc(func(text []byte, whole *uint) error {
	var number float64
	if err := json.Unmarshal(text, &number); err != nil || number < 0 || number != math.Trunc(number) {
		return errors.New("not a whole number")
	}
	// No time, line or result lies beyond this, so a larger number means the same.
	*whole = uint(min(number, 1<<53))
	return nil
}))

var typeNames = map[string]string{"string": "a string", "boolean": "true or false", "integer": "a whole number, 0 or more"}

func explainJSON(schema *jsonschema.Schema, err error) error {
	if invalid, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%s is not valid: %w", eip.Abbreviate(strings.TrimPrefix(string(invalid.JSONPointer), "/")), invalid.Err)
	}
	mismatch, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	name := mismatch.JSONPointer.LastToken()
	if property := schema.Properties[name]; property != nil {
		return fmt.Errorf("%s must be %s", name, typeNames[property.Type])
	}
	return errors.New("the arguments must be one JSON object")
}
