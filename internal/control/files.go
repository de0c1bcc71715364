package control

// The calls by which backup fetches a hub's keys and history. Only an admin may make them.
const (
	// StageFiles has the hub set aside a consistent copy.
	StageFiles Call[None, Staged] = "backup-stage"
	// ReadFile returns the next bytes of a staged file, or none at its end.
	ReadFile Call[FilePart, []byte] = "backup-read"
	// UnstageFiles deletes the copy.
	UnstageFiles Call[string, None] = "backup-unstage"
)

// Staged is a copy of a hub's files. Paths are relative to its data folder, with slashes.
type Staged struct {
	Stage string   `json:"stage"`
	Paths []string `json:"paths"`
}

// FilePart is a place in a staged file.
type FilePart struct {
	Stage  string `json:"stage"`
	Path   string `json:"path"`
	Offset int64  `json:"offset"`
}
