package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// value is what one layer says of one setting. Viper moves it around without looking inside.
type value struct {
	raw   jsontext.Value
	layer string
	// adds is set if an array is to follow that of the layers below.
	adds bool
}

// layer maps the names of settings to their *value, in the form that viper merges.
type layer map[string]any

// walk matches the members of the object at parent with their rows, and visits each.
func (t table) walk(parent string, raw jsontext.Value, visit func(*Setting, jsontext.Value) error) error {
	seen := []*Setting{}
	for name, member := range members(raw) {
		s := t.find(func(s *Setting) bool {
			own, ok := s.member(parent)
			return ok && own == name
		})
		if s == nil {
			return fmt.Errorf("has an unknown key %q%s", Abbreviate(name), t.suggestKey(parent, name))
		}
		if err := visit(s, member); err != nil {
			return Under(name, err)
		}
		seen = append(seen, s)
	}
	for i := range t {
		if s := &t[i]; s.Is(Required) && !slices.Contains(seen, s) {
			if name, ok := s.member(parent); ok {
				return fmt.Errorf("needs the key %q: %s", name, s.Field.Accepts())
			}
		}
	}
	return nil
}

func (t table) suggestKey(parent, name string) string {
	var siblings []string
	for i := range t {
		if own, ok := t[i].member(parent); ok {
			siblings = append(siblings, own)
		}
	}
	misplaced := t.find(func(s *Setting) bool {
		return s.Key != "" && (s.Key == name || strings.HasSuffix(s.Key, "."+name) || strings.EqualFold(s.Variable, name))
	})
	if misplaced != nil && !slices.Contains(siblings, misplaced.Key) {
		if section, own, nested := strings.Cut(misplaced.Key, "."); nested {
			return fmt.Sprintf("; did you mean {%q: {%q: ...}}?", section, own)
		}
		return fmt.Sprintf("; did you mean %q, at the top level?", misplaced.Key)
	}
	if near := nearest(name, siblings); near != "" {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	if s := t.find(func(s *Setting) bool { return s.Key == "" && strings.EqualFold(s.Variable, name) }); s != nil {
		return "; only the variable " + s.Name() + " sets that"
	}
	return ""
}

// readJSON checks a JSON layer by itself: its syntax, its keys, and the type and range of each value.
func (t table) readJSON(name string, data []byte) (layer, error) {
	values := layer{}
	var visit func(*Setting, jsontext.Value) error
	visit = func(s *Setting, raw jsontext.Value) error {
		values[s.Key] = &value{raw: raw, layer: name}
		_, isSection := s.Field.(Section)
		if raw.Kind() == jsonNull && s.Is(Nullable) {
			// Null replaces a whole object, so it must hide each member that a lower layer set.
			for i := 0; isSection && i < len(t); i++ {
				if _, ok := t[i].member(s.Key); ok {
					values[t[i].Key] = values[s.Key]
				}
			}
			return nil
		}
		if err := s.Field.check(raw); err != nil || !isSection {
			return err
		}
		if err := t.walk(s.Key, raw, visit); err != nil || s.Shape == nil {
			return err
		}
		return s.Shape(maps.Collect(members(raw)))
	}

	document, err := parseDocument(data)
	if err == nil {
		err = Section{}.check(document)
	}
	if err == nil {
		err = t.walk("", document, visit)
	}
	if err != nil {
		return nil, inLayer(name, err)
	}
	return values, nil
}

// readVariables makes a layer of the single variables.
func (t table) readVariables(variables map[string]string, connect bool) (layer, error) {
	values := layer{}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if name == jsonVariable {
			continue
		}
		s := t.find(func(s *Setting) bool { return s.Variable != "" && s.Variable == name[len(VariablePrefix):] })
		if s == nil && serviceLink().MatchString(name+"="+variables[name]) {
			return nil, fmt.Errorf("unknown variable %q; %s", Abbreviate(name), serviceLinkRemedy)
		}
		if s == nil {
			return nil, fmt.Errorf("unknown variable %q%s", Abbreviate(name), t.suggestVariable(name))
		}
		if connect && s.Is(NotUnderConnect) {
			continue
		}
		raw, err := s.readText(variables[name])
		if err != nil {
			return nil, inLayer(name, Under(s.Name(), err))
		}
		values[s.Name()] = &value{raw: raw, layer: name}
	}
	return values, nil
}

func (t table) suggestVariable(name string) string {
	name = name[len(VariablePrefix):]
	if name == "EXECUTABLE" {
		return "; it tells a Host which daemon to start, so remove it from the daemon's own environment"
	}
	known := []string{jsonVariable[len(VariablePrefix):]}
	for _, s := range t {
		if s.Variable != "" {
			known = append(known, s.Variable)
		} else if name != "" && strings.HasSuffix("."+s.Key, "."+strings.ToLower(name)) {
			return fmt.Sprintf("; set %s in the --config file or in %s", s.Key, jsonVariable)
		}
	}
	if near := nearest(name, known); near != "" {
		return "; did you mean " + VariablePrefix + near + "?"
	}
	return ""
}

// readText checks the text of a variable or a flag, and returns it as JSON.
func (s *Setting) readText(text string) (raw jsontext.Value, err error) {
	switch s.Field.jsonType() {
	case jsonBoolean:
		switch text {
		case "true", "1":
			raw = jsontext.Value("true")
		case "false", "0":
			raw = jsontext.Value("false")
		default:
			return nil, fmt.Errorf("must be true, false, 1 or 0, not %q", Abbreviate(text))
		}
	case jsonNumber:
		digits := strings.TrimPrefix(text, "+")
		if digits == "" || strings.Trim(digits, "0123456789") != "" {
			return nil, fmt.Errorf("must be %s, not %q", s.Field.Accepts(), Abbreviate(text))
		}
		last := len(digits) - 1
		raw = jsontext.Value(strings.TrimLeft(digits[:last], "0") + digits[last:])
	default:
		if !utf8.ValidString(text) {
			return nil, errors.New("must be UTF-8")
		}
		raw = quote(text)
	}
	return raw, s.Field.check(raw)
}
