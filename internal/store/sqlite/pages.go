package sqlite

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"strings"
)

// This file reads a database's pages without SQLite, which stops at the first damage. Their layout is that
// of https://sqlite.org/fileformat2.html. No byte of them is trusted.

// The kinds of page in a tree.
const (
	indexBranch, tableBranch = 2, 5
	indexLeaf, tableLeaf     = 10, 13
)

// The roots of the table of entries and of its index. They are the first that the schema makes.
const tableRoot, indexRoot = 3, 4

// image is a database with its log laid over it.
type image struct {
	database, log *os.File
	// logged has the offset in the log of each page that is there.
	logged map[uint32]int64
	pages  uint32
}

// openImage lays frames of the log over the database.
func openImage(path string, frames []frame) (_ *image, err error) {
	m := &image{logged: map[uint32]int64{}, pages: uint32((sizeOf(path) + pageSize - 1) / pageSize)}
	for i, f := range frames {
		m.logged[f.page], m.pages = logHeaderSize+int64(i)*frameSize+frameHeaderSize, max(m.pages, f.page)
	}
	if len(frames) > 0 { // the store may have shrunk
		m.pages = min(m.pages, frames[len(frames)-1].pages)
	}
	for ending, file := range map[string]**os.File{"": &m.database, logEnding: &m.log} {
		if *file, err = os.Open(path + ending); err != nil && !errors.Is(err, fs.ErrNotExist) {
			m.close()
			return nil, err
		}
	}
	return m, nil
}

func (m *image) close() { _, _ = m.database.Close(), m.log.Close() }

// page has zeros for whatever cannot be read.
func (m *image) page(number uint32) []byte {
	const sector = 4096
	b := make([]byte, pageSize)
	file, offset := m.database, (int64(number)-1)*pageSize
	if at, logged := m.logged[number]; logged {
		file, offset = m.log, at
	}
	if _, err := file.ReadAt(b, offset); err != nil {
		for at := 0; at < pageSize; at += sector {
			_, _ = file.ReadAt(b[at:at+sector], offset+int64(at))
		}
	}
	return b
}

// branches gives the pages that the pointer maps show as parts of some tree, other than roots. A freed page
// looks like one in use, and its rows must not come back.
func (m *image) branches() (numbers []uint32) {
	const entrySize, inTree, perMap = 5, 5, pageSize / 5
	for first := uint32(2); first <= m.pages; first += perMap + 1 {
		pointers := m.page(first)
		for i := uint32(0); i < perMap && first+1+i <= m.pages; i++ {
			if pointers[i*entrySize] == inTree {
				numbers = append(numbers, first+1+i)
			}
		}
	}
	return numbers
}

// entry is a row of the table, or an entry of its index, which has no value.
type entry struct {
	id    int64
	key   string
	value []byte
}

// node gives a page's entries and the pages below it, and says whether it could read them all.
func (m *image) node(page []byte) (entries []entry, children []uint32, whole bool) {
	kind, count, pointers := page[0], int(binary.BigEndian.Uint16(page[3:])), page[8:]
	branch := kind == indexBranch || kind == tableBranch
	if branch {
		pointers = page[12:]
	} else if kind != indexLeaf && kind != tableLeaf {
		return nil, nil, false
	}
	whole = 2*count <= len(pointers)
	for i := range min(count, len(pointers)/2) {
		at := int(binary.BigEndian.Uint16(pointers[2*i:]))
		if at < 8+2*count || at > pageSize-4 {
			whole = false
			continue
		}
		if branch {
			children, at = append(children, binary.BigEndian.Uint32(page[at:])), at+4
		}
		if kind == tableBranch {
			continue
		}
		if e, ok := m.cell(page[at:], kind == tableLeaf); ok {
			entries = append(entries, e)
		} else {
			whole = false
		}
	}
	if branch {
		children = append(children, binary.BigEndian.Uint32(page[8:]))
	}
	return entries, children, whole
}

// cell reads the entry that b begins with, if it has the shape of one. Both kinds are a record of two
// columns: the key, and then the value or the row's id.
func (m *image) cell(b []byte, inTable bool) (e entry, ok bool) {
	const largest = 1_000_000_000 // SQLite stores no more
	size, b := varint(b)
	if inTable {
		e.id, b = varint(b)
	}
	headerSize, types := varint(b)
	keyType, types := varint(types)
	secondType, rest := varint(types)
	keySize, secondSize := columnSize(keyType), columnSize(secondType)
	if size <= 0 || size > largest || keyType < 14 || secondType < 0 || headerSize != int64(len(b)-len(rest)) || size != headerSize+keySize+secondSize {
		return e, false
	}
	record, ok := m.payload(b, int(size), inTable)
	if !ok {
		return e, false
	}
	e.key, e.value = string(record[headerSize:][:keySize]), record[headerSize+keySize:]
	if !inTable {
		if secondType > 9 || secondType == 0 || secondType == 7 { // no integer, so it is damaged
			return e, false
		}
		e.id = max(0, secondType-8)
		for _, digit := range e.value {
			e.id = e.id<<8 | int64(digit)
		}
		e.value = nil
	}
	return e, e.key == tallyKey && e.id == 0 || keyType%2 == 1 && !strings.Contains(e.key, "\x00")
}

// payload joins the part of a record that is in its cell with the pages that have the rest. If their
// chain is broken, the rest is zeros.
func (m *image) payload(b []byte, size int, inTable bool) (record []byte, ok bool) {
	const perPage, least = pageSize - 4, (pageSize-12)*32/255 - 23
	most := (pageSize-12)*64/255 - 23
	if inTable {
		most = pageSize - 35
	}
	if size <= most {
		return b[:min(size, len(b))], size <= len(b)
	}
	local := least + (size-least)%perPage
	if local > most {
		local = least
	}
	if local+4 > len(b) {
		return nil, false
	}
	record = make([]byte, size)
	filled, next := copy(record, b[:local]), binary.BigEndian.Uint32(b[local:])
	for filled < size && next != 0 && next <= m.pages {
		page := m.page(next)
		filled, next = filled+copy(record[filled:], page[4:]), binary.BigEndian.Uint32(page)
	}
	return record, true
}

func columnSize(serialType int64) int64 {
	if serialType >= 12 {
		return (serialType - 12) / 2
	}
	return [...]int64{0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0}[max(serialType, 0)]
}

// varint reads SQLite's kind, which has its highest bits first. It gives -1 if b ends too soon.
func varint(b []byte) (n int64, rest []byte) {
	for i, digit := range b {
		if i == 8 {
			return n<<8 | int64(digit), b[9:]
		}
		if n = n<<7 | int64(digit&0x7f); digit < 0x80 {
			return n, b[i+1:]
		}
	}
	return -1, nil
}
