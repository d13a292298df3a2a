package project

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	runtimeModule = "sigs.k8s.io/controller-runtime"
	rotatorPath   = "github.com/open-policy-agent/cert-controller/pkg/rotator"
	// standinName is what a rewritten file calls the package of stand-ins.
	standinName = "seatrial_standin"
	// ownMain is the new name of the operator's main function.
	ownMain = "seatrial_main"
)

// standins maps an import path and a name to the name that takes its place.
var standins = map[string]map[string]string{
	"os":        {"Exit": "Exit", "ReadFile": "ReadFile", "Open": "Open", "Stat": "Stat", "ReadDir": "ReadDir"},
	"io/ioutil": {"ReadFile": "ReadFile"},
	"os/signal": {"Notify": "Notify", "NotifyContext": "NotifyContext"},
	"log":       {"Fatal": "Fatal", "Fatalln": "Fatal", "Fatalf": "Fatalf"},
	"flag":      {"Parse": "ParseFlags"},
	"net":       {"Listen": "Listen"},
	"net/http":  {"ListenAndServe": "Serve", "ListenAndServeTLS": "Serve"},

	"github.com/fsnotify/fsnotify": {
		"NewWatcher": "NewFileWatcher", "NewBufferedWatcher": "NewFileWatcher", "Watcher": "FileWatcher",
	},

	"github.com/spf13/pflag":           {"Parse": "ParsePflags"},
	"k8s.io/client-go/rest":            {"InClusterConfig": "InClusterConfig"},
	"k8s.io/client-go/tools/clientcmd": {"BuildConfigFromFlags": "BuildConfigFromFlags"},
	"k8s.io/klog/v2":                   {"SetLogger": "IgnoreLogger", "SetLoggerWithOptions": "IgnoreLogger"},
	"k8s.io/component-base/cli":        {"Run": "RunCommand"},
	"k8s.io/component-base/logs":       {"InitLogs": "InitLogs"},
	"k8s.io/component-base/logs/api/v1": {
		"ValidateAndApply": "ApplyLogging", "ValidateAndApplyWithOptions": "ApplyLogging",
	},
	"k8s.io/apiserver/pkg/server": {"SetupSignalContext": "SetupSignalHandler"},

	runtimeModule:                          {"NewManager": "NewManager", "SetupSignalHandler": "SetupSignalHandler"},
	runtimeModule + "/pkg/manager":         {"New": "NewManager"},
	runtimeModule + "/pkg/manager/signals": {"SetupSignalHandler": "SetupSignalHandler"},
	runtimeModule + "/pkg/certwatcher":     {"New": "NewCertWatcher", "CertWatcher": "CertWatcher"},
	rotatorPath:                            {"AddRotator": "AddRotator"},
}

// An edit replaces the bytes from one offset to another.
type edit struct {
	from, to int
	text     string
}

// A rewriter collects the edits of one file. None adds or removes a line before the file's end.
type rewriter struct {
	file  *ast.File
	base  int
	edits []edit
	// ending holds the declarations to append.
	ending []string
}

// rewrite points a file at the stand-ins. It returns nil if there is nothing to change.
// Names maps import paths to package names.
func rewrite(name string, source []byte, names map[string]string) ([]byte, error) {
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments)
	if err != nil {
		return nil, err
	}
	r := &rewriter{file: file, base: int(file.FileStart)}
	imports := importsOf(file, names)
	r.calls(imports)
	r.main()
	if !ast.IsGenerated(file) { // its variables only cache derived values, so they need no reset
		r.keepVariables()
	}
	if len(r.edits) == 0 && len(r.ending) == 0 {
		return nil, nil
	}
	r.replace(file.Name.End(), file.Name.End(), fmt.Sprintf("; import %s %q", standinName, standinPath))
	slices.SortStableFunc(r.edits, func(a, b edit) int { return a.from - b.from })
	var out bytes.Buffer
	done := 0
	for _, e := range r.edits {
		out.Write(source[done:e.from])
		out.WriteString(e.text)
		done = e.to
	}
	out.Write(source[done:])
	out.WriteString("\n" + strings.Join(r.ending, "\n") + "\n")
	return out.Bytes(), nil
}

// importsOf maps the names of a file's imports to their paths.
func importsOf(file *ast.File, names map[string]string) map[string]string {
	imports := map[string]string{}
	for _, spec := range file.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value) // the parser has accepted it
		name := cmp.Or(names[importPath], path.Base(importPath))
		if spec.Name != nil {
			name = spec.Name.Name
		}
		imports[name] = importPath
	}
	return imports
}

// importOf returns the path of the package that an expression names, or "".
func importOf(x ast.Expr, imports map[string]string) string {
	if id, ok := x.(*ast.Ident); ok && id.Obj == nil { // a local name has an object, and an import has none
		return imports[id.Name]
	}
	return ""
}

func (r *rewriter) replace(from, to token.Pos, text string) {
	r.edits = append(r.edits, edit{int(from) - r.base, int(to) - r.base, text})
}

func (r *rewriter) calls(imports map[string]string) {
	ast.Inspect(r.file, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.SelectorExpr:
			if standin := standins[importOf(n.X, imports)][n.Sel.Name]; standin != "" {
				r.replace(n.X.Pos(), n.X.End(), standinName)
				r.replace(n.Sel.Pos(), n.Sel.End(), standin)
				use := "var _ = %s.%s"                                    // the import may have no other use left
				if standin == "CertWatcher" || standin == "FileWatcher" { // these are types
					use = "var _ *%s.%s"
				}
				r.ending = append(r.ending, fmt.Sprintf(use, n.X, n.Sel))
			}
		case *ast.CallExpr:
			method, ok := n.Fun.(*ast.SelectorExpr)
			if ok && importOf(method.X, imports) == "k8s.io/client-go/tools/cache" &&
				method.Sel.Name == "NewInformerName" {
				r.replace(n.Pos(), n.Pos(), standinName+".Reclaim(")
				r.replace(n.Lparen, n.Lparen+1, ",")
			} else if ok && importOf(method.X, imports) == "" && servers[method.Sel.Name] == len(n.Args)+1 {
				r.replace(n.Pos(), n.Pos(), standinName+".Serve(")
				r.replace(n.Lparen, n.Lparen+1, ",")
			}
		}
		return true
	})
}

// servers holds the methods of http.Server that listen, with 1 more than the number of their arguments.
var servers = map[string]int{"ListenAndServe": 1, "ListenAndServeTLS": 3}

func (r *rewriter) main() {
	for _, decl := range r.file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok && r.file.Name.Name == "main" && f.Name.Name == "main" && f.Recv == nil {
			r.replace(f.Name.Pos(), f.Name.End(), ownMain)
			r.ending = append(r.ending, fmt.Sprintf("func main() { %s.Main(%s) }", standinName, ownMain))
		}
	}
}

// keepVariables hands the file's package-level variables to the stand-ins, which reset them at each start.
func (r *rewriter) keepVariables() {
	for _, decl := range r.file.Decls {
		variables, ok := decl.(*ast.GenDecl)
		if !ok || variables.Tok != token.VAR {
			continue
		}
		for _, spec := range variables.Specs {
			for _, name := range spec.(*ast.ValueSpec).Names {
				if name.Name != "_" {
					r.ending = append(r.ending, fmt.Sprintf("func init() { %s.Keep(&%s) }", standinName, name.Name))
				}
			}
		}
	}
}
