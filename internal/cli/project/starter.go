package project

import (
	"bytes"
	_ "embed"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"
)

//go:embed starter.go.tmpl
var starterSource string

// A Starter says what a starting test is to use. The paths are from the test's folder.
type Starter struct {
	Manifests, Values     []string
	Deployment, Namespace string
	// SampleNamespace is for a sample that names none. It may be empty.
	Sample, SampleNamespace string
}

// setupName fits the functions by which Kubebuilder's projects add a controller or a webhook to a manager.
var setupName = regexp.MustCompile(`^Setup\w*WithManager$`)

// wiring is what a main package does to its scheme and its manager, as source text.
type wiring struct {
	// Imports maps names to paths.
	Imports         map[string]string
	Schemes, Setups []string
	// Left holds the setups that use a variable of main's, which only the user can supply.
	Left []string
}

// WriteTest returns a test that sets the manager up as the program's main package does, and how many
// calls it could not copy.
func (p *Program) WriteTest(s Starter) (source []byte, left int, err error) {
	w := &wiring{Imports: map[string]string{}}
	names := map[string]string{}
	for _, pkg := range p.packages {
		names[pkg.ImportPath] = pkg.Name
	}
	for _, name := range p.main().GoFiles {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, filepath.Join(p.main().Dir, name), nil, 0)
		if err != nil {
			return nil, 0, err
		}
		w.read(files, file, importsOf(file, names))
	}
	w.Imports["ctrl"] = runtimeModule
	var out bytes.Buffer
	page := template.Must(template.New("").Parse(starterSource))
	if err := page.Execute(&out, struct {
		Starter
		*wiring
	}{s, w}); err != nil {
		return nil, 0, err
	}
	if source, err = format.Source(out.Bytes()); err != nil {
		return nil, 0, fmt.Errorf("internal error: the test is not Go: %w", err)
	}
	return source, len(w.Left), nil
}

func (w *wiring) read(files *token.FileSet, file *ast.File, imports map[string]string) {
	ast.Inspect(file, func(node ast.Node) bool {
		call, ok := node.(*ast.CallExpr)
		if !ok || len(call.Args) == 0 {
			return true
		}
		function, ok := call.Fun.(*ast.SelectorExpr)
		switch {
		case !ok:
		case importOf(function.X, imports) != "" &&
			(function.Sel.Name == "AddToScheme" || function.Sel.Name == "Install"):
			name := types.ExprString(function.X)
			if text := types.ExprString(function); !slices.Contains(w.Schemes, text) {
				w.Imports[name], w.Schemes = imports[name], append(w.Schemes, text)
			}
		case setupName.MatchString(function.Sel.Name):
			used, whole := portable(call, imports)
			var text bytes.Buffer
			_ = format.Node(&text, files, call) // it was parsed, and a buffer takes everything
			if whole {
				maps.Copy(w.Imports, used)
				w.Setups = append(w.Setups, text.String())
			} else {
				w.Left = append(w.Left, strings.ReplaceAll(text.String(), "\n", "\n// "))
			}
			return false
		}
		return true
	})
}

// portable returns the imports that a call uses, and whether all else that it names is in the test too.
func portable(call *ast.CallExpr, imports map[string]string) (used map[string]string, whole bool) {
	used, whole = map[string]string{}, true
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.SelectorExpr:
			ast.Inspect(n.X, visit)
			return false
		case *ast.KeyValueExpr:
			ast.Inspect(n.Value, visit)
			return false
		case *ast.Ident:
			if path := importOf(n, imports); path != "" {
				used[n.Name] = path
			} else if n.Name != "mgr" && n.Name != "scheme" && types.Universe.Lookup(n.Name) == nil {
				whole = false
			}
		}
		return true
	}
	ast.Inspect(call, visit)
	return used, whole
}
