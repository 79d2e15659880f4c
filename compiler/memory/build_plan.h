#pragma once

#include "compiler/fusion/running_order.h"
#include "compiler/memory/placement.h"
#include "compiler/plan/printer.h"

namespace fuseproof {

/// Schedules and lowers each segment, and writes down every version of every storage as a value at its place.
plan::Plan build_plan(const TypedGraph& graph, const AliasDb& storages, const std::vector<Segment>& segments,
                      const RunningOrder& order, Placement placement, const Options& options, plan::KernelNotes& notes);

}  // namespace fuseproof
