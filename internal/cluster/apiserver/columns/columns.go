package columns

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource/tableconvertor"
	"k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
)

// A Printer makes the rows of one table. It is not safe for concurrent use.
type Printer struct {
	definitions []metav1.TableColumnDefinition
	cells       func(client.Object) ([]any, error)
}

// Definitions returns the table's columns.
func (p Printer) Definitions() []metav1.TableColumnDefinition { return p.definitions }

// Cells returns the row of one object.
func (p Printer) Cells(obj client.Object) ([]any, error) { return p.cells(obj) }

// For returns the printer of a resource.
func For(resource *catalog.Resource) Printer {
	if resource.Definition != nil {
		return custom(resource)
	}
	layout := layouts[resource.Kind.GroupVersion().String()+" "+resource.Kind.Kind]
	if layout.cells == nil {
		layout = of("Age", func(client.Object) []any { return nil })
	}
	p := Printer{definitions: []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name"}}}
	headings := strings.Split(layout.headings, ",")
	age := slices.Index(headings, "Age")
	var priority int32
	for _, heading := range headings {
		column := metav1.TableColumnDefinition{Name: strings.TrimLeft(heading, "|#?"), Type: "string"}
		switch heading[0] {
		case '|':
			priority = 1
		case '#':
			column.Type = "integer"
		case '?':
			column.Type = "boolean"
		}
		column.Priority = priority
		p.definitions = append(p.definitions, column)
	}
	p.cells = func(obj client.Object) ([]any, error) {
		cells := slices.Insert(layout.cells(obj), age,
			any(table.ConvertToHumanReadableDateType(obj.GetCreationTimestamp())))
		return slices.Insert(cells, 0, any(obj.GetName())), nil
	}
	return p
}

func custom(resource *catalog.Resource) Printer {
	wanted := resource.Version().AdditionalPrinterColumns
	if len(wanted) == 0 {
		wanted = []apiextensionsv1.CustomResourceColumnDefinition{
			{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"},
		}
	}
	// Like the real server, make do with the columns before one whose path does not parse.
	convertor, _ := tableconvertor.New(wanted)
	var p Printer
	p.cells = func(obj client.Object) ([]any, error) {
		one, err := convertor.ConvertToTable(context.Background(), obj, nil)
		if err != nil {
			return nil, fmt.Errorf("printing %s: %w", obj.GetName(), err)
		}
		return one.Rows[0].Cells, nil
	}
	if empty, err := convertor.ConvertToTable(context.Background(), resource.New(), nil); err == nil {
		p.definitions = empty.ColumnDefinitions
	}
	return p
}
