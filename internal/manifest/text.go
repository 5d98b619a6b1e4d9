package manifest

import (
	"bytes"
	"net/http"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	byteOrderMark = "\ufeff"
	// endOfFileMark is what the copy command of Windows puts after the files that it joins.
	endOfFileMark = "\x1a"
)

// plainText gives a file as UTF-8 with Unix line ends. It starts with an extra line 0, since the YAML parser leaves
// the first line's number out of its errors, and it ends with a line end, as kubectl's documents do.
func plainText(loaded file) ([]byte, error) {
	at := progress.Source{File: loaded.name}
	content := loaded.content
	if wide := wideEncoding(content); wide != nil {
		var err error
		if content, err = wide.NewDecoder().Bytes(content); err != nil {
			return nil, invalid(at, "the text's encoding is broken; save it as UTF-8")
		}
	}
	content = bytes.TrimRight(bytes.TrimLeft(content, byteOrderMark), endOfFileMark)
	switch mediaType := http.DetectContentType(content); {
	case strings.HasPrefix(mediaType, "text/html"):
		return nil, invalid(at, "this is an HTML page, not a manifest; use the address of the raw file, and check whether it needs a login")
	case bytes.IndexByte(content, 0) >= 0:
		return nil, invalid(at, "this is binary data, not YAML or JSON")
	}

	text := append(append(make([]byte, 0, len(content)+2), '\n'), content...)
	// Joined files have byte order marks in the middle, and files converted twice have doubled carriage returns.
	for _, lineEnd := range []string{"\r\r\n", "\r\n", "\r", "\n" + byteOrderMark} {
		if bytes.Contains(text, []byte(lineEnd)) {
			text = bytes.ReplaceAll(text, []byte(lineEnd), []byte("\n"))
		}
	}
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return text, nil
}

// wideEncoding recognises UTF-16 and UTF-32 by their byte order mark, or by the zeros of a first ASCII character.
func wideEncoding(content []byte) encoding.Encoding {
	if len(content) < 4 {
		if string(content) == "\xff\xfe" {
			return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
		}
		return nil
	}
	switch start := string(content[:4]); {
	case start[:2] == "\x00\x00":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case start[2:] == "\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case start[:2] == "\xfe\xff" || start[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case start[:2] == "\xff\xfe" || start[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	return nil
}
