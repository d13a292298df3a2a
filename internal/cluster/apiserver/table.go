package apiserver

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/columns"
)

// table returns records as the rows that kubectl prints.
func (e *encoder) table(p *page) ([]byte, error) {
	printer := columns.For(e.request.body)
	table := &metav1.Table{ListMeta: p.ListMeta, ColumnDefinitions: printer.Definitions(), Rows: []metav1.TableRow{}}
	table.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind(asTable))
	for _, record := range p.records {
		obj, err := e.server.present(e.request, record)
		if err != nil {
			return nil, err
		}
		row := metav1.TableRow{}
		if row.Cells, err = printer.Cells(obj); err != nil {
			return nil, err
		}
		switch e.includeObject {
		case metav1.IncludeObject:
			row.Object.Object = obj
		case metav1.IncludeMetadata, "":
			row.Object.Object = metadataOf(obj)
		case metav1.IncludeNone:
		default:
			return nil, apierrors.NewBadRequest(fmt.Sprintf("unrecognized includeObject value: %q", e.includeObject))
		}
		table.Rows = append(table.Rows, row)
	}
	return e.document(table)
}
