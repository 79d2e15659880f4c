// The wrong code of the faults in alias analysis and in the graph passes.

#pragma once

#include "compiler/alias/alias_db.h"

namespace fuseproof::faults {

/// F04 takes a statement that may return a view for one that copies.
bool mistakes_for_a_copy(const Node& node, const TypeTable& types);

/// The storage of a clone's result. F02 forgets that it is returned, and F17 that `as_strided` sees its layout.
Storage as_seen_by_copy_removal(const Node& clone, const AliasDb& aliases);

/// F01 overlooks every write to a clone's source, and F06 one that is made by the clone's last reader.
bool overlooks(const Storage::Write& write, const Storage& copy);

/// These let a clone take over its source when it must not. They are F07, F09 and F05.
bool builds_result_in_input(const Node& clone, const AliasDb& aliases);
bool passes_for_dense(const Node& clone, const AliasDb& aliases);
bool ignores_later_users(const Node& clone, const AliasDb& aliases);

/// This is the fault `lost-write`.
void drop_first_write(Block& body);

}  // namespace fuseproof::faults
