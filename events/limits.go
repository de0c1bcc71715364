package events

import "time"

// MaxEntryBytes is the size limit of an entry's payload.
const MaxEntryBytes = 512 << 10

// These limits keep every status event within one NATS message, whatever an entry holds.
const (
	maxNesting       = 32
	maxName          = 253
	maxText          = 1024
	maxAge           = 10 * 365 * 24 * time.Hour
	maxDuration      = 100 * 365 * 24 * time.Hour
	maxLabels        = 256
	maxAnnotations   = 64
	maxList          = 256 // taints, zones, kinds, and the conditions of one object
	maxGrades        = 64
	maxRanges        = 16
	maxResources     = 64
	maxAddresses     = 100
	maxPorts         = 1000
	maxPortsPerSlice = 200_000 // endpoints times ports
	maxQuantityText  = 64
	maxExponent      = 30
)
