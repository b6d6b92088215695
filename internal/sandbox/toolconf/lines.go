package toolconf

import (
	"fmt"
	"slices"
	"strings"
)

var (
	npmKeys = keys{
		plain: "registry audit audit-level before engine-strict fetch-retries fetch-timeout fund ignore-scripts init-author-email " +
			"init-author-name init-license install-strategy legacy-peer-deps loglevel maxsockets min-release-age minimum-release-age " +
			"node-linker noproxy package-lock prefer-offline progress save-exact save-prefix strict-ssl update-notifier",
		proxies: "proxy https-proxy", authorities: "cafile",
	}
	pipKeys = keys{
		plain: "index-url index extra-index-url no-index trusted-host timeout default-timeout retries require-virtualenv require-hashes " +
			"only-binary no-binary prefer-binary pre disable-pip-version-check break-system-packages progress-bar",
		proxies: "proxy", authorities: "cert",
	}
	goKeys = keys{
		plain: "go111module goamd64 goarch goarm goarm64 goexperiment goflags goinsecure gonoproxy gonosumdb goos goprivate goproxy " +
			"gosumdb gotoolchain govcs cgo_enabled",
	}
	otherVariables = keys{
		plain: "cc cxx cflags cxxflags cppflags ldflags pkg_config_path java_home goroot node_env rustflags rustup_toolchain rust_backtrace " +
			"rustup_dist_server pyenv_version virtual_env conda_prefix uv_index_url uv_default_index uv_index uv_extra_index_url uv_python " +
			"corepack_npm_registry git_author_name git_author_email git_committer_name git_committer_email email editor visual pager " +
			// Git sets these for its hooks. Without them, one would look at another index or repository.
			"git_dir git_work_tree git_index_file",
		authorities: "ssl_cert_file ssl_cert_dir nix_ssl_cert_file curl_ca_bundle requests_ca_bundle node_extra_ca_certs git_ssl_cainfo cargo_http_cainfo",
	}
)

// Npm filters an npmrc.
func Npm(c *Copier, path string, content []byte) (kept []byte, _ error) {
	for line := range strings.Lines(string(content)) {
		key, value, _ := strings.Cut(line, "=")
		// A comment may follow the value.
		words := strings.Fields(value)
		if comment := slices.IndexFunc(words, func(word string) bool { return word[0] == ';' || word[0] == '#' }); comment >= 0 {
			words = words[:comment]
		}
		key, value = strings.TrimSpace(key), strings.Trim(strings.Join(words, " "), `"'`)
		name := key
		if strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry") {
			name = "registry"
		}
		if value, ok := c.value(npmKeys, path, name, value); ok {
			kept = fmt.Appendf(kept, "%s=%s\n", key, value)
		}
	}
	return kept, nil
}

// Pip filters a pip.conf, in which an indented line continues a value.
func Pip(c *Copier, path string, content []byte) (kept []byte, _ error) {
	var key string
	var keyIndent int
	for line := range strings.Lines(string(content)) {
		text := strings.TrimSpace(line)
		indent := strings.Index(line, text)
		switch {
		case text == "" || text[0] == '#' || text[0] == ';':
		case key != "" && indent > keyIndent:
			if value, ok := c.value(pipKeys, path, key, text); ok {
				kept = fmt.Appendf(kept, "    %s\n", value)
			}
		case text[0] == '[':
			section, _, _ := strings.Cut(text, "]")
			kept, key = fmt.Appendf(kept, "%s]\n", section), ""
		default:
			name, value := cutBefore(text, "=:")
			key, keyIndent = dashed(strings.TrimSpace(name)), indent
			if value, ok := c.value(pipKeys, path, key, strings.TrimLeft(value, "=: \t")); ok {
				kept = fmt.Appendf(kept, "%s = %s\n", key, value)
			}
		}
	}
	return kept, nil
}

func dashed(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// Go filters the file that go env -w writes.
func Go(c *Copier, _ string, content []byte) (kept []byte, _ error) {
	for line := range strings.Lines(string(content)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if value, ok := c.Variable(name, value); ok {
			kept = fmt.Appendf(kept, "%s=%s\n", name, value)
		}
	}
	return kept, nil
}

// Variable returns what a session gets of one of the variables that configure tools.
func (c *Copier) Variable(name, value string) (string, bool) {
	name = strings.ToLower(name)
	if key, ok := strings.CutPrefix(name, "npm_config_"); ok {
		return c.value(npmKeys, "", dashed(key), value)
	}
	if key, ok := strings.CutPrefix(name, "pip_"); ok {
		return c.value(pipKeys, "", dashed(key), value)
	}
	if Among(goKeys.plain, name) {
		// The linker's -X is how secrets are built into programs.
		return cleanRegistries(value), !strings.Contains(value, "-X")
	}
	return c.value(otherVariables, "", name, value)
}
