// Compares one basic block of both versions from random register states.
#pragma once

#include "validator/runs/made_up.h"
#include "validator/runs/runs.h"

// Whether the block around the change writes the same memory, and leaves the same live registers, in both.
// A mismatch proves nothing: the rewrite may rest on what earlier blocks computed.
bool region_agrees(Testbed *testbed, const Change *change, const MadeUpLaunch *made_up);
