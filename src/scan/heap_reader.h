/* Turns heap tuples into rows without going through a slot's arrays of Datums. */
#ifndef BONSAI_SCAN_HEAP_READER_H
#define BONSAI_SCAN_HEAP_READER_H

#include "scan/producer.h"

typedef struct HeapReader HeapReader;

/* Input i is attribute attributes[i], counted from 0, of tuples with this descriptor. */
HeapReader *heap_reader_create(Producer *producer, TupleDesc descriptor, const int *attributes);

/* The slot is a table scan's. Those of other access methods than heap take the ordinary way. */
void heap_reader_add(HeapReader *reader, TupleTableSlot *slot);

#endif
