"""A kernel that runs a compiled Avro schema over records, and spells out the wanted fields.

An instruction is an operation, an argument, the fields that want its value, and those of them
that matched inexactly. Numbers and times become the text that JSON would have had.
"""

import numpy as np

from worker.count import values
from worker.count.reasons import MAX_DEPTH, Reason, Verdicts
from worker.decode.extracts import store
from worker.decode.typed.spelling import MOST_SPELLED_BYTES, TIME_OF_DAY, spell_long, spell_time
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import byte_at, copy, index, item
from worker.kernels.jit import kernel
from worker.kernels.texts import NESTED, NULL
from worker.kernels.varints import varint

(
    # A varint: as a number; as one of so many symbols or branches, whose instructions follow.
    # Before these come the kinds of time, in units of which the argument make a millisecond.
    LONG, CHOICE,
    # Bytes: as many as the argument, or where that is -1 as many as a varint says. A DECIMAL's
    # scale is in the next instruction. A KEY is kept for IF_KEY to compare.
    TEXT, KEY, DECIMAL, FLOAT, BOOLEAN,
    # No input: a null, a structure's start, or a constant (its start << 32 | its length).
    NOTHING, STRUCTURE, CONSTANT,
    # IF_KEY passes over the next instruction unless the key is its constant. BEGIN opens an array
    # or map, and NEXT goes on to an item or else closes it and jumps.
    JUMP, CALL, RETURN, IF_KEY, BEGIN, NEXT,
    # Around an item of the list to be exploded. The argument tells which program reads it.
    ITEM, ITEM_END,
) = range(TIME_OF_DAY + 1, TIME_OF_DAY + 19)  # fmt: skip
STACK_SIZE = MAX_DEPTH

_MALFORMED, _TOO_DEEP = int(Reason.MALFORMED_AVRO), int(Reason.TOO_DEEP)
_NO_ROOM = -1
_BOOLEANS = np.frombuffer(b"falsetrue ", np.uint8)
_MARK, _FLOAT, _DOUBLE, _DECIMAL = values.NUMBER_MARK, values.FLOAT, values.DOUBLE, values.DECIMAL


@kernel()
def run(
    data: Bytes, record_starts: Int32s, record_lengths: Int32s, records: Ints, done: int,
    program: Ints, stack: Ints, constants_at: int, items: Int32s, item_count: int,
    starts: Int32s, lengths: Int32s, out: Bytes, used: int, verdicts: Verdicts,
) -> tuple[int, int, int]:  # fmt: skip
    """Reads `records[done:]` while `out` has room. Returns the new `done`, `used`, `item_count`.

    The program's constants are in `out` already, from `constants_at`. `items` gets a record, a
    start, a length and a program for each item, and has a row for each byte of the records.
    """
    for i in range(done, len(records)):
        record = records[i]
        at = item(record_starts, record)
        end = at + item(record_lengths, record)
        step = depth = exact = key_start = key_length = 0
        # Items can take no bytes, so the input alone does not bound the loops and calls.
        fuel = 16 * (end - at) + 4096
        verdict, items_before = _MALFORMED, item_count
        while True:
            instruction = program[index(step)]
            operation, argument, wanted = instruction[0], instruction[1], instruction[2]
            step, length = step + 1, 0
            if wanted and used + (end - at) + MOST_SPELLED_BYTES > len(out):
                verdict = _NO_ROOM
                break
            if operation <= CHOICE:
                number, at = varint(data, at, end)
                if at > end or (operation == CHOICE and not 0 <= number < argument):
                    break
                if operation == CHOICE:
                    step = program[index(step + number), 1]
                elif wanted and operation == LONG:
                    length = spell_long(number, out, used)
                elif wanted:
                    length = spell_time(operation, number, argument, out, used)
            elif operation <= BOOLEAN:
                length = argument
                if argument < 0:
                    length, at = varint(data, at, end)
                if length < 0 or length > end - at:
                    break
                start, at = at, at + length
                if operation == TEXT:
                    if wanted:
                        copy(data, start, length, out, used)
                elif operation == BOOLEAN:
                    truth = byte_at(data, start)
                    if truth > 1:
                        break
                    length = 5 - truth
                    for letter in range(5 if wanted else 0):
                        out[index(used + letter)] = _BOOLEANS[index(5 * truth + letter)]
                elif operation == KEY:
                    key_start, key_length = start, length
                elif wanted:
                    out[used], out[used + 1], first = _MARK, _FLOAT if length == 4 else _DOUBLE, 2
                    if operation == DECIMAL:
                        out[used + 1], out[used + 2], first = _DECIMAL, program[step, 1], 3
                    copy(data, start, length, out, used + first)
                    length += first
                step += operation == DECIMAL
            elif operation == JUMP:
                step = argument
            elif operation == RETURN:
                if depth == 0:
                    verdict = 0 if at == end else _MALFORMED
                    break
                depth -= 1
                step = stack[depth]
            elif operation <= STRUCTURE:
                length = NULL if operation == NOTHING else NESTED
            elif operation == CONSTANT:
                start, length = constants_at + (argument >> 32), argument & 0xFFFFFFFF
                exact = store(starts, lengths, record, start, length, wanted, instruction[3], exact)
                continue
            elif operation == IF_KEY:
                differs = key_length ^ argument & 0xFFFFFFFF
                for letter in range(0 if differs else key_length):
                    expected = byte_at(out, constants_at + (argument >> 32) + letter)
                    differs |= byte_at(data, key_start + letter) ^ expected
                step += differs != 0
            elif operation == NEXT:
                left, fuel = stack[depth - 1], fuel - 1
                if left == 0:
                    left, at = varint(data, at, end)
                    if left < 0:
                        left, at = -left, varint(data, at, end)[1]
                if at > end or left < 0 or fuel < 0:
                    break
                stack[depth - 1] = left - 1
                if left == 0:
                    depth, step = depth - 1, argument
            elif operation == ITEM:
                row = items[item_count]
                row[0], row[1], row[3] = record, at, argument
            elif operation == ITEM_END:
                row = items[item_count]
                row[2] = at - row[1]
                item_count += row[2] > 0
            else:
                fuel -= 1
                if depth == len(stack) or fuel < 0:
                    verdict = _MALFORMED if fuel < 0 else _TOO_DEEP
                    break
                stack[depth] = step if operation == CALL else 0
                depth, step = depth + 1, argument if operation == CALL else step
            if wanted:
                exact = store(starts, lengths, record, used, length, wanted, instruction[3], exact)
                used += max(length, 0)
        if verdict == _NO_ROOM:
            return i, used, items_before
        verdicts[record] = verdict
    return len(records), used, item_count
