package proxy

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"a13n-envd/internal/events"
	"a13n-envd/modules/egress/policy"
)

// exchange is what the steps of one request share.
type exchange struct {
	// replyHeader is that of the reply to the command.
	replyHeader http.Header
	// A head is empty where the message came over HTTP/2.
	requestHead, replyHead *rawHead
	// upload is nil unless the request's body streams.
	upload *upload
	// stage is reported with a failure.
	stage string
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

func (p *Proxy) handle(w http.ResponseWriter, r *http.Request) {
	client := clientOf(r.Context())
	client.uploading.Store(r.ProtoMajor == 1 && r.ContentLength != 0)
	x := &exchange{replyHeader: w.Header(), requestHead: new(rawHead), replyHead: new(rawHead)}
	if client.heads != nil {
		client.heads.stopRecording()
		x.requestHead = client.nextRequest
	}
	r = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x))
	// An upgrade is only an offer, and a server may pass it over. Java offers h2c by default, and Apache's client TLS.
	if r.Method != http.MethodGet || !httpguts.HeaderValuesContainsToken(r.Header["Upgrade"], "websocket") {
		r.Header.Del("Upgrade")
	} else if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		r.Header.Set("Upgrade", "websocket")
	}
	if err := checkRequest(r, client.to); err != nil {
		p.fail(w, r, err)
		return
	}
	// This cannot fail on the server's own writer.
	_ = http.NewResponseController(w).EnableFullDuplex()
	finished := false
	defer func() {
		// HTTP/1.0 has no other way to tell a reply that was cut short from a whole one, and the server
		// would wait for the rest of an upload before it closed.
		if !finished && (!r.ProtoAtLeast(1, 1) || client.uploading.Load()) {
			client.Abort()
		}
	}()
	p.forwarder.ServeHTTP(w, r)
	finished = true
}

// checkRequest refuses a request that could lead anywhere but where its connection does.
func checkRequest(r *http.Request, to policy.Destination) error {
	if r.Method == "PRI" {
		// This is how the server reads the opening of HTTP/2, which names no host.
		return policy.Refuse(policy.UnsupportedProtocol, "HTTP/2, and so gRPC, is carried only over TLS that offers it")
	}
	for _, host := range append(r.Header.Values("Host"), r.Host) {
		if name, _ := policy.Name(strings.TrimSuffix(host, ":"+strconv.Itoa(int(to.Port)))); name != to.Name {
			return policy.Refuse(policy.HostMismatch, "the request names another host than the one that was connected to")
		}
	}
	switch {
	case r.Method == http.MethodConnect || !strings.HasPrefix(r.RequestURI, "/") && r.RequestURI != "*":
		return policy.Refuse(policy.UnsupportedProtocol, "the request is meant for a proxy; connect to the host itself")
	case strings.Contains(r.RequestURI, " ") || !httpguts.ValidHeaderFieldName(r.Method):
		// HTTP/2 can carry these, and an HTTP/1 host would read another request line.
		return policy.Refuse(policy.UnsupportedProtocol, "the request has a space in its method or target")
	}
	return nil
}

// restoreHeaders puts back what ReverseProxy takes from a request.
func restoreHeaders(r *httputil.ProxyRequest) {
	r.Out.Trailer = r.In.Trailer
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// roundTrip applies one revision of the policy to a request and its reply. The request is a copy.
func (p *Proxy) roundTrip(r *http.Request) (*http.Response, error) {
	to, current := clientOf(r.Context()).to, p.session.Policy()
	method := r.Method
	if r.Header.Get("Upgrade") != "" {
		method = policy.MethodWebSocket
	}
	injected := injection{policy: current, to: to}
	target, err := injected.target(r.RequestURI)
	if err := cmp.Or(current.Check(to), current.CheckRequest(to, method, r.RequestURI, r.Header), err); err != nil {
		return nil, err
	}
	if err := injected.header(r.Header); err != nil {
		return nil, err
	}
	answered, err := p.carryBody(r)
	if err != nil {
		return nil, err
	}
	defer answered()
	p.report(r, injected.used, "", nil)
	x := exchangeOf(r.Context())
	x.stage = events.StageSending

	forms := p.encoded.with(injected.forms)
	credentials, viaProxy := p.session.PlainProxy(to)
	if credentials != "" {
		r.Header.Set("Proxy-Authorization", "Basic "+credentials)
		// A proxy's error page may quote the request.
		forms = append([]encodedForm{{strings.Repeat("*", len(credentials)), credentials, policy.Destination{}, true}}, forms...)
	}
	guard := newGuard(current, to, forms, func(err error) { p.report(r, injected.used, events.StageReply, err) })
	if guard != nil {
		r = guard.prepare(r, len(injected.used) > 0)
	}
	reply, err := p.upstream.send(r, x, target, viaProxy)
	if err != nil {
		return nil, err
	}
	if viaProxy && reply.StatusCode == http.StatusProxyAuthRequired {
		reply.Body.Close()
		return nil, policy.Refuse(policy.ProxyRefused, "the proxy in the daemon's HTTP_PROXY did not accept its credentials")
	}
	answered()
	x.stage = events.StageReply
	return guardReply(r, reply, guard)
}

func guardReply(r *http.Request, reply *http.Response, guard *guard) (_ *http.Response, err error) {
	upgraded := reply.StatusCode == http.StatusSwitchingProtocols
	if conn := reply.Body; upgraded {
		// ReverseProxy leaves it open if the host has switched to the wrong protocol.
		context.AfterFunc(r.Context(), func() { conn.Close() })
	}
	hasBody := reply.ContentLength != 0 && r.Method != http.MethodHead &&
		reply.StatusCode != http.StatusNoContent && reply.StatusCode != http.StatusNotModified
	if guard != nil {
		if reply, err = guard.reply(reply, hasBody); err != nil {
			return nil, err
		}
	}
	if hasBody && !upgraded {
		// This makes ReverseProxy pass each piece on at once. The header stays as it is.
		reply.ContentLength = -1
	}
	return reply, nil
}

// restoreReply undoes what package http would change in a reply's head.
func restoreReply(reply *http.Response) error {
	client, x := clientOf(reply.Request.Context()), exchangeOf(reply.Request.Context())
	// The server adds these unless they are present.
	x.replyHeader["Content-Type"], x.replyHeader["Date"] = nil, nil
	if written := x.replyHead; written.has("Pragma") && !written.has("Cache-Control") {
		reply.Header.Del("Cache-Control")
	}
	client.beginReply(reply.Header)
	if client.heads != nil {
		if reply.StatusCode == http.StatusNoContent || reply.StatusCode == http.StatusNotModified {
			// The server drops these from a reply with no body, unless they are in another case.
			for _, name := range []string{"Content-Length", "Content-Type"} {
				x.replyHeader[strings.ToLower(name)] = reply.Header[name]
				delete(reply.Header, name)
			}
		}
		client.heads.rewriteHead(x.replyHead.names, func(line string) string {
			version, status, _ := strings.Cut(line, " ")
			if !strings.HasPrefix(reply.Status, status[:len("200 ")]) || strings.ContainsFunc(reply.Status, unicode.IsControl) {
				return line
			}
			return version + " " + reply.Status
		})
	}
	return nil
}

// report tells of a request, and of the secrets that it was given.
func (p *Proxy) report(r *http.Request, secrets []string, stage string, refusal error) {
	path, _, _ := strings.Cut(r.RequestURI, "?")
	p.session.Report(clientOf(r.Context()).to, events.Egress{Protocol: events.HTTP, Method: r.Method, Path: path, Secrets: secrets, Stage: stage}, refusal)
}

// fail answers a request that was refused, or that got no reply.
func (p *Proxy) fail(w http.ResponseWriter, r *http.Request, err error) {
	client := clientOf(r.Context())
	refusal := p.upstream.explain(client.to, err)
	if r.Context().Err() == nil || refusal.Reason != policy.UpstreamUnreachable {
		p.report(r, nil, exchangeOf(r.Context()).stage, refusal)
	}
	header := w.Header()
	clear(header)
	header.Set("X-Envd-Egress", string(refusal.Reason))
	client.beginReply(header)
	http.Error(w, fmt.Sprintf("egress request denied or unavailable\n%s: %v", client.to.Name, refusal), http.StatusBadGateway)
}
