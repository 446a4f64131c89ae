// Constant bank 0 as the driver fills it in: the launch's shape, the memory windows and the parameters.
#pragma once

#include "validator/emulator/machine.h"

Bytes driver_bank(Machine *m, const Code *kernel);
