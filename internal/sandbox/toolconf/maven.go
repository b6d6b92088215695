package toolconf

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
)

// mavenElements are those of a settings.xml that are kept. The servers, which hold the passwords, are not among them.
const mavenElements = "settings offline interactiveMode pluginGroups pluginGroup activeProfiles activeProfile " +
	"mirrors mirror mirrorOf mirrorOfLayouts blocked id name url layout " +
	"profiles profile activation activeByDefault jdk os family arch version file exists missing properties " +
	"repositories repository pluginRepositories pluginRepository releases snapshots enabled updatePolicy checksumPolicy " +
	"proxy active protocol host port nonProxyHosts property value"

// Maven filters a settings.xml.
func Maven(c *Copier, _ string, content []byte) ([]byte, error) {
	decoder := xml.NewDecoder(bytes.NewReader(content))
	// What is kept is ASCII in practice, so the declared encoding does not matter.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	var kept bytes.Buffer
	var parent string
	for {
		token, err := decoder.Token()
		switch token := token.(type) {
		case xml.StartElement:
			if name := token.Name.Local; c.keepsElement(parent, name) {
				fmt.Fprintf(&kept, "<%s>", name)
				parent += "/" + name
			} else {
				err = decoder.Skip()
			}
		case xml.EndElement:
			fmt.Fprintf(&kept, "</%s>\n", token.Name.Local)
			parent = strings.TrimSuffix(parent, "/"+token.Name.Local)
		case xml.CharData:
			err = xml.EscapeText(&kept, []byte(cleanRegistries(strings.TrimSpace(string(token)))))
		}
		if errors.Is(err, io.EOF) {
			return kept.Bytes(), nil
		} else if err != nil {
			return nil, errors.New("it is not valid XML in UTF-8")
		}
	}
}

func (c *Copier) keepsElement(parent, name string) bool {
	if strings.HasSuffix(parent, "/properties") {
		// A property can be anything, and is often a password.
		return strings.HasPrefix(name, "maven.compiler.") || strings.HasPrefix(name, "project.build.")
	}
	return Among(mavenElements, name) || name == "proxies" && c.Direct
}
