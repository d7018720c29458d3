/* Ports of the shm transport in one process, each with a host that numbers what it sends and checks
 * what it receives. A station belongs to one thread at a time. */
#ifndef TERN_UNIT_STATIONS_H
#define TERN_UNIT_STATIONS_H

#include "opal/mca/btl/contract.h"
#include "opal/mca/btl/shm/params.h"
#include "test/unit/harness/harness.h"

enum {
    MAX_STATIONS = 12
};

typedef struct contact {
    struct station *station;
    tern_endpoint_t *endpoint; /* NULL before first contact */
    uint64_t sent;
    uint64_t received;
} contact_t;

typedef struct station {
    unsigned rank;
    tern_port_t *port;
    tern_port_host_t host;
    tern_log_t log;
    tern_value_t settings[TERN_SHM_PARAM_COUNT];
    contact_t contacts[MAX_STATIONS];
    dice_t dice;
    unsigned stop_percent; /* how often the host hints that it has had enough */
    size_t runs;           /* of records, taken at once */
    tern_reason_t trouble; /* the first wrong message, or the port's failure */
} station_t;

extern station_t stations[MAX_STATIONS];

/* Gives the stations the default settings, for a test to change before it opens them. */
void stations_prepare(unsigned count, unsigned seed);
void stations_open(void);
/* Checks that every message arrives, and closes the ports. */
void stations_close(void);

/* Connects on first use. */
tern_endpoint_t *station_reach(station_t *from, unsigned to);

/* Each returns false, or 0, when the port is full. */
bool station_send(station_t *from, unsigned to, size_t bytes);
bool station_append(station_t *from, unsigned to, size_t bytes);
/* Returns the size granted; `bytes` is not 0. */
size_t station_reserve(station_t *from, unsigned to, size_t bytes);
/* Any size, in any of those ways. */
bool station_send_any(station_t *from, unsigned to);

int station_poll(station_t *station);
/* Polls `to` until it has all that `from` has sent. */
void station_drain(station_t *to, const station_t *from);
/* Tends the station often enough for it to give back whatever is idle. */
void station_idle(station_t *station);

#endif
