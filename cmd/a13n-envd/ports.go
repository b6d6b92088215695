package main

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/modules/ports"
)

// addPortFlags lets a command join ports to its session. It is called after addFlags, since these work on any device.
func (r *deviceFlags) addPortFlags(flags *pflag.FlagSet) {
	flags.Var(&portFlag{pairs: &r.ports.Publish, outerFirst: true}, "publish",
		"with `[OUTER:]PORT`, make the session's server on PORT reachable on this machine's loopback")
	flags.Var(&portFlag{pairs: &r.ports.Forward}, "forward",
		"with `[INNER:]PORT`, make this machine's loopback PORT reachable inside the session")
}

// portFlag takes the port to listen on, unless that is the same, and then the server's.
type portFlag struct {
	pairs      *[]eip.PortPair
	outerFirst bool
}

func (f *portFlag) Set(text string) error {
	first, second, hasBoth := strings.Cut(text, ":")
	if !hasBoth {
		second = first
	}
	listen, listenErr := strconv.ParseUint(first, 10, 16)
	server, serverErr := strconv.ParseUint(second, 10, 16)
	if listenErr != nil || serverErr != nil || listen == 0 || server == 0 {
		return errors.New("give a TCP port from 1 to 65535, or two as in 8080:80, and no address: only loopback is used")
	}
	pair := eip.PortPair{Inner: uint16(listen), Outer: uint16(server)}
	if f.outerFirst {
		pair.Inner, pair.Outer = pair.Outer, pair.Inner
	}
	*f.pairs = append(*f.pairs, pair)
	return nil
}

func (*portFlag) String() string { return "" }
func (*portFlag) Type() string   { return "ports" }

// withPorts calls use while the ports that the flags name are joined to the session.
func (a *app) withPorts(ctx context.Context, r *deviceFlags, session *client.Session, use func() error) (err error) {
	var bridge *ports.Bridge
	switch {
	case len(r.ports.Publish)+len(r.ports.Forward) == 0:
		return use()
	case r.isRemote():
		bridge, err = ports.JoinRemote(ctx, session, r.ports)
	default:
		bridge, err = a.ports.Join(session.ID(), r.ports)
	}
	if err != nil {
		return err
	}
	defer func() {
		if err := bridge.Close(); err != nil {
			a.say("%v", err)
		}
	}()
	return use()
}
