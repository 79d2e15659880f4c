#include "oracle/checker/traces/comparison.h"

#include <algorithm>

#include "compiler/ir/error.h"

namespace fuseproof::checker::traces {
namespace {

constexpr int64_t kMaxPieces = 4'000'000;

using Pair = std::array<ContentId, 2>;

struct Piece {
  Shape box;
  /// These are what is needed, what is given, and the position among the bytes that are compared.
  std::array<Ref, 3> sides;
};

/// The first piece in which two leaves meet that do not pair.
struct Conflict {
  Piece piece;
  bool is_sensitive = false;
  std::optional<ContentId> user;        ///< The piece is of an operand of this leaf, or else of a claim.
  std::optional<size_t> argument = {};  ///< The piece is of a claim about this storage.
};

/// A claim, or a pair of leaves.
struct Node {
  std::set<Pair> pairs;
  std::map<Pair, Conflict> conflicts;
  const Conflict* unexcused = nullptr;  ///< It is this node's own, or that of a pair under it.
};

using CallKey = std::pair<std::string_view, std::optional<size_t>>;

CallKey key_of(const Statement& statement) {
  return {statement.function, statement.lines.empty() ? std::nullopt : std::optional(*statement.lines.begin())};
}

class Comparer {
 public:
  Comparer(const Contents& contents, const Execution& needed, const Execution& given)
      : contents_(contents), executions_{&needed, &given} {
    for (const Statement& statement : needed.statements()) old_calls_.insert(key_of(statement));
  }

  Comparison run(const std::vector<Claim>& claims, bool may_rewrite) && {
    std::vector<Node> roots(claims.size());
    for (size_t i = 0; i < claims.size(); ++i) {
      const auto& [subject, needed, given] = claims[i];
      const bool is_sensitive = executions_[0]->is_sensitive(needed) || executions_[1]->is_sensitive(given);
      walk(executions_[0]->bytes_of(needed), executions_[1]->bytes_of(given).ref, {{}, is_sensitive, {}, given.storage},
           roots[i]);
    }
    while (!pending_.empty()) {
      const Pair pair = pending_.back();
      pending_.pop_back();
      compare_operands(pair);
    }
    // An operand's id is below its user's, so each node comes after all those under it.
    for (auto& [pair, node] : nodes_) judge(node, may_rewrite);
    for (size_t i = 0; i < claims.size(); ++i) {
      judge(roots[i], may_rewrite);
      const Conflict* conflict = roots[i].unexcused;
      result_.mismatches.push_back(conflict == nullptr ? std::nullopt : std::optional(explain(claims[i], *conflict)));
    }
    return std::move(result_);
  }

 private:
  const Statement* statement_of(size_t side, ContentId id) const {
    const Execution::Origin* origin = executions_.at(side)->origin_of(id);
    return origin == nullptr ? nullptr : origin->statement;
  }

  bool is_computed(size_t side, ContentId id) const {
    const Statement* statement = statement_of(side, id);
    return statement != nullptr && statement->kind == Statement::Kind::Apply;
  }

  bool is_input(ContentId id) const { return std::holds_alternative<symbol::Input>(contents_[id].symbol); }

  void compare_operands(const Pair& pair) {
    const std::vector<TensorBytes>& operands = contents_[pair[0]].operands;
    for (size_t i = 0; i < operands.size(); ++i) {
      const bool is_sensitive = executions_[0]->origin_of(pair[0])->reads_sensitively[i] ||
                                executions_[1]->origin_of(pair[1])->reads_sensitively[i];
      walk(operands[i], contents_[pair[1]].operands[i].ref, {{}, is_sensitive, pair[0]}, nodes_[pair]);
    }
  }

  bool do_pair(const Ref& needed, const Ref& given) const {
    const Term& a = contents_[needed.content];
    const Term& b = contents_[given.content];
    return b.kind == Term::Kind::Leaf && a.symbol == b.symbol && needed.position == given.position &&
           std::ranges::equal(a.operands, b.operands, {}, &TensorBytes::box, &TensorBytes::box);
  }

  /// Traces both sides to their leaves, unless they are the same before that. Returns false if it divides the piece.
  bool trace(Piece& piece, std::vector<Piece>& pieces) const {
    for (size_t side = 0; side < 2 && piece.sides[0] != piece.sides[1]; ++side) {
      if (const std::optional<Division> division = contents_.trace(piece.sides.at(side), piece.box)) {
        divide(piece, *division, pieces);
        return false;
      }
    }
    return true;
  }

  void walk(const TensorBytes& needed, const Ref& given, Conflict context, Node& node) {
    if (element_count(needed.box) == 0) return;
    std::vector<Piece> pieces = {{needed.box, {needed.ref, given, {{}, Affine(0, contiguous_strides(needed.box))}}}};
    while (!pieces.empty()) {
      if (++pieces_seen_ > kMaxPieces) unsupported({}, "the index maps are too intricate to compare");
      Piece piece = std::move(pieces.back());
      pieces.pop_back();
      if (!trace(piece, pieces) || piece.sides[0] == piece.sides[1]) continue;
      const Pair pair = {piece.sides[0].content, piece.sides[1].content};
      // Where the source reads what nothing has written, any bytes will do.
      if (contents_[pair[0]].kind == Term::Kind::Undefined) continue;
      if (do_pair(piece.sides[0], piece.sides[1])) {
        node.pairs.insert(pair);
        for (size_t side = 0; side < 2; ++side) settled_.at(side).insert(pair.at(side));
        if (nodes_.try_emplace(pair).second) pending_.push_back(pair);
      } else {
        context.piece = std::move(piece);
        node.conflicts.try_emplace(pair, context).first->second.is_sensitive |= context.is_sensitive;
      }
    }
  }

  std::vector<ContentId> parts_of(ContentId id) const {
    const Term& term = contents_[id];
    std::vector<ContentId> parts;
    if (term.kind == Term::Kind::Write) parts.push_back(term.base);
    for (const TensorBytes& operand : term.operands) parts.push_back(operand.ref.content);
    return parts;
  }

  bool reads_sensitively(size_t side, ContentId id) const {
    const Execution::Origin* origin = executions_.at(side)->origin_of(id);
    return origin != nullptr && std::ranges::count(origin->reads_sensitively, true) > 0;
  }

  /// Says whether the cone under a leaf has a sensitive read. A search that finds none need not be made again.
  bool has_sensitive_cone(size_t side, ContentId top) {
    std::set<ContentId>& settled = settled_.at(side);
    std::set<ContentId> seen;
    std::vector<ContentId> open = {top};
    while (!open.empty()) {
      const ContentId id = open.back();
      open.pop_back();
      if (reads_sensitively(side, id)) return true;
      for (ContentId part : parts_of(id)) {
        const bool is_shared = executions_.at(1 - side)->origin_of(part) != nullptr;
        if (!is_shared && !settled.contains(part) && seen.insert(part).second) open.push_back(part);
      }
    }
    settled.merge(seen);
    return false;
  }

  /// A term has another id once anything under it is rewritten, but its statement stays the same.
  bool is_old(ContentId given) const {
    const Statement* statement = statement_of(1, given);
    return statement == nullptr ? is_input(given) : is_computed(1, given) && old_calls_.contains(key_of(*statement));
  }

  /// Says whether the given leaf is an operand of the needed one, or lies a few operators under it.
  bool lies_under(const Pair& pair) const {
    constexpr size_t kMostTerms = 64;
    const Statement* given = statement_of(1, pair[1]);
    std::vector<ContentId> terms = parts_of(pair[0]);
    for (size_t next = 0; next < std::min(terms.size(), kMostTerms); ++next) {
      const Statement* own = statement_of(0, terms[next]);
      if (terms[next] == pair[1] || (own != nullptr && given != nullptr && key_of(*own) == key_of(*given))) return true;
      std::ranges::copy(parts_of(terms[next]), std::back_inserter(terms));
    }
    return false;
  }

  /// A rewrite makes a computed term into a new one, or removes operators. To take one old term for another is to read
  /// in the wrong place, and an argument that is left as it was passed may have lost its write.
  bool is_rewrite(const Pair& pair, const Conflict& conflict) const {
    const Term& given = contents_[pair[1]];
    if (given.kind == Term::Kind::Undefined || pair[0] == pair[1] || is_input(pair[0])) return false;
    if (conflict.argument && given.symbol == Symbol(symbol::Input{*conflict.argument})) return false;
    if (is_old(pair[1])) return lies_under(pair);
    return is_computed(0, pair[0]) || statement_of(0, pair[0]) == nullptr;
  }

  bool is_excusable(const Pair& pair, const Conflict& conflict) {
    return !conflict.is_sensitive && is_rewrite(pair, conflict) && !has_sensitive_cone(0, pair[0]) &&
           !has_sensitive_cone(1, pair[1]);
  }

  void note_rewrite(const Pair& pair) {
    const Statement* before = statement_of(0, pair[0]);
    const Statement* after = statement_of(1, pair[1]);
    std::string change = before != nullptr ? before->name : "a constant tensor";
    if (is_old(pair[1])) {
      change += " removed";
    } else {
      change += is_computed(1, pair[1]) ? " to " + after->name : " folded";
    }
    Lines& lines = result_.rewrites[change];
    if (const Statement* named = before != nullptr ? before : after)
      lines.insert(named->lines.begin(), named->lines.end());
  }

  void judge(Node& node, bool may_rewrite) {
    for (const auto& [pair, conflict] : node.conflicts) {
      if (may_rewrite && is_excusable(pair, conflict)) {
        note_rewrite(pair);
      } else if (node.unexcused == nullptr || (is_certain(conflict) && !is_certain(*node.unexcused))) {
        node.unexcused = &conflict;
      }
    }
    for (const Pair& pair : node.pairs) {
      if (node.unexcused == nullptr) node.unexcused = nodes_[pair].unexcused;
    }
  }

  /// The bytes of an argument are free, so they can be made to differ from any other such bytes, and from a constant.
  /// That holds only at the top of a claim: an operator may give one result for two different operands.
  bool is_certain(const Conflict& conflict) const {
    const ContentId needed = conflict.piece.sides[0].content;
    const ContentId given = conflict.piece.sides[1].content;
    return !conflict.user && !is_computed(0, needed) && !is_computed(1, given) &&
           contents_[given].kind != Term::Kind::Undefined && (is_input(needed) || is_input(given));
  }

  std::string origin(size_t side, const Ref& ref, const Shape& point, int64_t element_bytes) const {
    const Term& term = contents_[ref.content];
    const Statement* statement = statement_of(side, ref.content);
    if (term.kind == Term::Kind::Undefined) return "memory that nothing has written";
    if (statement != nullptr && statement->kind == Statement::Kind::Constant) return statement->name;
    return fmt::format("element {} of {}", ref.position.at(point) / element_bytes,
                       statement != nullptr ? "the result of " + statement->name : term.description);
  }

  Mismatch explain(const Claim& claim, const Conflict& conflict) const {
    const auto& [box, sides] = conflict.piece;
    // Picks a point at which the two positions differ, if they do anywhere.
    Shape point(box.size());
    const Affine distance = sides[0].position - sides[1].position;
    if (distance.offset() == 0 && !distance.is_constant()) point[index_of(distance.variables().front())] = 1;

    Mismatch mismatch{{}, executions_[0]->lines_writing(claim.needed), {}, is_certain(conflict)};
    const Statement* user = conflict.user ? statement_of(0, *conflict.user) : nullptr;
    for (const Statement* each : {user, statement_of(0, sides[0].content), statement_of(1, sides[1].content)}) {
      if (each != nullptr) mismatch.lines.insert(each->lines.begin(), each->lines.end());
    }
    int64_t size = claim.needed.element_bytes;
    std::string subject;
    if (user != nullptr) {
      size = std::max(contents_[sides[0].content].element_bytes, user->reads[0].element_bytes);
      subject = fmt::format("{} depends on {}, which", claim.subject, user->name);
    } else {
      mismatch.element = sides[2].position.at(point) / size;
      subject = fmt::format("element {} of {}", *mismatch.element, claim.subject);
    }
    const std::string needed = origin(0, sides[0], point, size);
    const std::string given = origin(1, sides[1], point, size);
    mismatch.explanation = fmt::format("{} needs {}, but gets {}{}", subject, needed, given,
                                       given == needed ? ", which has other attributes, types or sharing" : "");
    return mismatch;
  }

  const Contents& contents_;
  std::array<const Execution*, 2> executions_;
  std::set<CallKey> old_calls_;
  std::map<Pair, Node> nodes_;
  std::vector<Pair> pending_;
  /// A term is here if a search of a cone can stop at it: it pairs, or it is known to have no sensitive read under it.
  std::array<std::set<ContentId>, 2> settled_;
  int64_t pieces_seen_ = 0;
  Comparison result_;
};

}  // namespace

Comparison compare(const Contents& contents, const Execution& needed, const Execution& given,
                   const std::vector<Claim>& claims, bool may_rewrite) {
  return Comparer(contents, needed, given).run(claims, may_rewrite);
}

}  // namespace fuseproof::checker::traces
