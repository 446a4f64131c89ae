#include "validator/emulator/machine.h"

#include <stdarg.h>
#include <stdio.h>

#include "decoder/print.h"

static void stop(Machine *m, RunOutcome outcome, Fault fault, const char *format, va_list arguments) {
    m->interrupted = true;
    if (!machine_is_running(m))
        return;
    RunResult *result = m->result;
    result->outcome = outcome;
    result->fault = fault;
    int length = 0;
    if (m->site) {
        char text[MAX_INSTRUCTION_TEXT];
        print_instruction(m->arch, m->step->instruction, NULL, text);
        result->function = m->site->code->function;
        result->offset = site_offset(m->site);
        length = snprintf(result->message, sizeof result->message, "0x%04x %.120s: ", result->offset, text);
    }
    vsnprintf(result->message + length, sizeof result->message - length, format, arguments);
}

void machine_stop(Machine *m, RunOutcome outcome, Fault fault, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    stop(m, outcome, fault, format, arguments);
    va_end(arguments);
}

void machine_fault(Machine *m, Fault fault, const char *format, ...) {
    if (m->launch->tolerated & ADDRESS_FAULTS & FAULT_BIT(fault)) {
        m->result->tolerated |= FAULT_BIT(fault);
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    stop(m, RUN_FAULTED, fault, format, arguments);
    va_end(arguments);
}
