"""librdkafka's mock cluster, with the calls that script its faults."""

import ctypes
from ctypes import c_char_p, c_int, c_size_t, c_void_p

from confluent_kafka import Producer

from support.kafka import Cluster

PRODUCE, INIT_PRODUCER_ID, ADD_OFFSETS_TO_TXN, END_TXN = 0, 22, 25, 26


class FaultyCluster(Cluster):
    """It shows aborted records too, and forgets the offsets that are part of a transaction."""

    def __init__(self):
        self.library = library = ctypes.CDLL("librdkafka.so.1")
        library.rd_kafka_conf_new.restype = library.rd_kafka_new.restype = c_void_p
        library.rd_kafka_mock_cluster_new.restype = c_void_p
        library.rd_kafka_mock_cluster_bootstraps.restype = c_char_p
        configuration = c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(configuration, b"log_level", b"0", None, c_size_t(0))
        self.owner = c_void_p(library.rd_kafka_new(0, configuration, None, c_size_t(0)))
        self.handle = c_void_p(library.rd_kafka_mock_cluster_new(self.owner, 1))
        address = library.rd_kafka_mock_cluster_bootstraps(self.handle).decode()
        # An idempotent producer would ask for an id, and take an error that is meant for weir.
        super().__init__(address, Producer({"bootstrap.servers": address, "log_level": 0}))

    def fail(self, request: int, *codes: int) -> None:
        """The next requests of a kind get these errors."""
        errors = (c_int * len(codes))(*codes)
        push = self.library.rd_kafka_mock_push_request_errors_array
        push(self.handle, request, c_size_t(len(codes)), errors)

    def go_down(self) -> None:
        self.library.rd_kafka_mock_broker_set_down(self.handle, 1)

    def come_up(self) -> None:
        self.library.rd_kafka_mock_broker_set_up(self.handle, 1)

    def close(self) -> None:
        self.library.rd_kafka_mock_cluster_destroy(self.handle)
        self.library.rd_kafka_destroy(self.owner)
