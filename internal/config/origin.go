package config

import (
	"fmt"
	"slices"
)

// Has reports whether a layer gives the setting a value, and no higher one takes that back with null.
func (c *Config) Has(name string) bool {
	v := c.given[name]
	return v != nil && v.raw.Kind() != jsonNull
}

// IsNull reports whether the highest layer that names the setting gives null.
func (c *Config) IsNull(name string) bool { return c.given[name] != nil && !c.Has(name) }

// IsTrue reports whether that layer gives true. It is for a part that depends on another's setting.
func (c *Config) IsTrue(name string) bool { return c.Has(name) && c.given[name].raw.Kind() == 't' }

// Withdraw forgets a value that only Input.Base gave, and reports whether there was one.
func (c *Config) Withdraw(name string) bool {
	fromBase := c.Has(name) && c.given[name].layer == baseLayer
	if fromBase {
		delete(c.given, name)
	}
	return fromBase
}

// Cite states a setting's value and where it came from, for a message about several settings.
func (c *Config) Cite(name string) string {
	s := c.table.find(func(s *Setting) bool { return s.Name() == name })
	cited := name + " = " + Abbreviate(s.Field.show(c.valueOf(s)))
	switch {
	case !c.Has(name):
		return cited + " (the default)"
	case c.given[name].layer == name:
		return cited
	}
	return cited + " (from " + c.given[name].layer + ")"
}

// Fault completes an error about one setting that some layer gave.
func (c *Config) Fault(name string, err error) error {
	return inLayer(c.given[name].layer, Under(name, err))
}

// NeedsLinux is the error of a setting that this system lacks the ability for.
func (c *Config) NeedsLinux(name string) error {
	return fmt.Errorf("%s is supported only on Linux", c.Cite(name))
}

// BothOrNeither refuses one of two settings without the other.
func (c *Config) BothOrNeither(a, b string) error {
	if c.Has(a) == c.Has(b) {
		return nil
	}
	if c.Has(b) {
		a, b = b, a
	}
	return fmt.Errorf("%s needs %s as well", c.Cite(a), b)
}

// Source names a setting that some layer gave, without its value: by its shorthand if only that was used.
func (c *Config) Source(name string) string {
	s, layer := c.table.find(func(s *Setting) bool { return s.Name() == name }), c.given[name].layer
	if slices.ContainsFunc(s.Shorthands, func(short Shorthand) bool { return "--"+short.Flag == layer }) {
		return layer
	}
	return name + " (from " + layer + ")"
}
