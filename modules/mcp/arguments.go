package mcp

import (
	"context"
	"reflect"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// toolbox is a server, and the type of each tool's arguments.
type toolbox struct {
	*sdk.Server
	arguments map[string]reflect.Type
}

// nameArguments adds a tool's arguments to the SDK's complaint about them. Models mix them up with those of their own tools.
func (t *toolbox) nameArguments(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		answer, err := next(ctx, method, request)
		result, isCall := answer.(*sdk.CallToolResult)
		if !isCall || result == nil || result.GetError() == nil {
			return answer, err
		}
		if complaint, ok := strings.CutPrefix(result.GetError().Error(), `validating "arguments": `); ok {
			tool := request.(*sdk.CallToolRequest).Params.Name
			complaint = strings.NewReplacer("validating root: ", "", "validating /properties/", "").Replace(complaint)
			result.Content = []sdk.Content{&sdk.TextContent{Text: complaint + "\n" + tool + " takes " + argumentNames(t.arguments[tool]) + "."}}
		}
		return answer, err
	}
}

func argumentNames(arguments reflect.Type) string {
	var names []string
	for field := range arguments.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}
