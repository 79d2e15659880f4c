// Proves a claim by tracing both sides back to leaves, dividing the box wherever its points go different ways.
//
// Two leaves agree if they are the same function, at the same positions, of operands that agree: these are new goals.
// A phi gives a goal for each edge. A goal that has come up before is taken as proved, which for a loop's back edge is
// the induction hypothesis. So no correspondence between the two graphs' storages is guessed or trusted, and what no
// result depends on is never looked at.

#include "oracle/checker/rewrites/claims.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "compiler/ir/error.h"

namespace fuseproof::checker {
namespace {

constexpr int64_t kMaxGoals = 2'000'000;

struct Goal {
  Shape box;
  std::array<Ref, 2> sides;
  Edges edges = {};
  size_t derivation = 0;
};

/// Records how a goal came from its claim, for the witness.
struct Derivation {
  size_t parent;
  const std::string* edge;
  const Term* user;  ///< The goal is about an operand of this leaf.
};

class Prover {
 public:
  explicit Prover(const Contents& contents) : contents_(contents) {}

  std::optional<Difference> refute(const Claim& claim) {
    derivations_ = {{0, nullptr, nullptr}};
    if (element_count(claim.box) > 0) goals_ = {{claim.box, {claim.source, claim.compiled}}};
    while (!goals_.empty()) {
      if (++goals_seen_ > kMaxGoals)
        unsupported({}, "the index maps of {} are too intricate to compare", claim.subject);
      Goal goal = std::move(goals_.back());
      goals_.pop_back();
      if (!reduce(goal)) return Difference{explain(claim, goal), is_certain(goal)};
    }
    return std::nullopt;
  }

  /// Whether a goal was left open, which is neither a proof nor a witness.
  bool is_stuck() const { return is_stuck_; }

 private:
  const Term& term_of(const Ref& ref) const { return contents_[ref.content]; }

  /// Replaces the goal by smaller ones. Returns false if the two sides are different terms.
  bool reduce(Goal& goal) {
    for (Ref& side : goal.sides) {
      if (goal.sides[0] == goal.sides[1]) return true;
      if (const std::optional<Division> division = contents_.trace(side, goal.box, goal.edges)) {
        divide(goal, *division, goals_);
        return true;
      }
    }
    if (goal.sides[0] == goal.sides[1]) return true;
    const Term& a = term_of(goal.sides[0]);
    const Term& b = term_of(goal.sides[1]);
    // Forgets the edges of the joins after the last that either side depends on. Tracing can reach those joins again
    // only round a loop, on an earlier iteration, which may have taken other edges.
    goal.edges.erase(goal.edges.upper_bound(std::max(a.latest_join, b.latest_join)), goal.edges.end());
    if (a.kind == Term::Kind::Phi || b.kind == Term::Kind::Phi) return follow_edges(goal);
    if (a.kind != Term::Kind::Leaf || a.symbol != b.symbol || goal.sides[0].position != goal.sides[1].position)
      return false;
    if (!leaves_seen_.emplace(goal.sides[0].content, goal.sides[1].content, goal.edges).second) return true;
    derivations_.push_back({goal.derivation, nullptr, &a});
    for (size_t i = 0; i < a.operands.size(); ++i)
      goals_.push_back(
          {a.operands[i].box, {a.operands[i].ref, b.operands[i].ref}, goal.edges, derivations_.size() - 1});
    return true;
  }

  /// Drops the axes of one point, so that a goal that comes round a loop looks the same.
  static void compact(Goal& goal) {
    std::vector<Affine> axes;
    size_t kept = 0;
    for (int64_t size : goal.box) axes.push_back(size == 1 ? Affine() : Affine::of(static_cast<VarId>(kept++)));
    std::erase(goal.box, 1);
    for (Ref& side : goal.sides) side.position = side.position.substitute(axes);
  }

  bool follow_edges(Goal& goal) {
    compact(goal);
    if (!phis_seen_.emplace(goal.box, goal.sides, goal.edges).second) return true;
    const auto join_of = [&](const Ref& side) {
      return term_of(side).kind == Term::Kind::Phi ? term_of(side).latest_join : JoinId{};
    };
    const JoinId id = std::max(join_of(goal.sides[0]), join_of(goal.sides[1]));
    const Join& join = contents_.joins[id];
    // Following a back edge moves the goal to the previous iteration. That is sound only if a side that is not this
    // loop's phi is the same on every iteration.
    const auto varies = [&](const Ref& side) { return join_of(side) != id && term_of(side).latest_join >= id; };
    if (join.is_loop_head && std::ranges::any_of(goal.sides, varies)) {
      is_stuck_ = true;
      return true;
    }
    for (size_t edge = join.edges.size(); edge-- > 0;) {
      derivations_.push_back({goal.derivation, &join.edges[edge], nullptr});
      Goal& next = goals_.emplace_back(goal);
      next.derivation = derivations_.size() - 1;
      if (!join.is_loop_head) next.edges[id] = edge;
      for (Ref& side : next.sides) {
        if (join_of(side) == id) side.content = term_of(side).incoming[edge];
      }
    }
    return true;
  }

  /// Says whether the failed goal shows by itself that the graphs differ. The bytes of the inputs are free, and so are
  /// those that nothing has written, so one of them can be made to differ from any other, or from a constant. That
  /// holds only at the top of a claim: an operator may give one result for two different operands.
  bool is_certain(const Goal& goal) const {
    const auto is_free = [&](const Ref& side) {
      return term_of(side).kind == Term::Kind::Undefined || std::holds_alternative<symbol::Input>(term_of(side).symbol);
    };
    const auto is_plain = [&](const Ref& side) {
      return is_free(side) || std::holds_alternative<symbol::Constant>(term_of(side).symbol);
    };
    return goal.derivation == 0 && std::ranges::any_of(goal.sides, is_free) &&
           std::ranges::all_of(goal.sides, is_plain);
  }

  std::string origin(const Ref& ref, const Shape& point) const {
    const Term& term = term_of(ref);
    if (term.kind == Term::Kind::Undefined) return "storage that nothing has written";
    if (term.kind == Term::Kind::Phi) return "what a branch or an earlier iteration left there";
    if (term.bytes == term.element_bytes) return term.description;
    return fmt::format("element {} of {}", ref.position.at(point) / term.element_bytes, term.description);
  }

  std::string explain(const Claim& claim, const Goal& goal) const {
    std::string path;
    const Term* user = nullptr;
    for (size_t at = goal.derivation; at != 0; at = derivations_[at].parent) {
      if (derivations_[at].edge != nullptr) path.insert(0, *derivations_[at].edge);
      if (user == nullptr) user = derivations_[at].user;
    }
    // Picks a point at which the two positions differ, if they do anywhere.
    Shape point(goal.box.size());
    const Affine distance = goal.sides[0].position - goal.sides[1].position;
    if (distance.offset() == 0 && !distance.is_constant()) point[index_of(distance.variables().front())] = 1;
    const std::string needed = origin(goal.sides[0], point);
    const std::string given = origin(goal.sides[1], point);
    return fmt::format("{}{}{} needs {}, but gets {}{}", claim.subject, path + claim.path,
                       user != nullptr ? " depends on " + user->description + ", which" : "", needed, given,
                       given == needed ? " of the compiled graph, which has other arguments" : "");
  }

  const Contents& contents_;
  std::vector<Goal> goals_;
  std::vector<Derivation> derivations_;
  std::set<std::tuple<ContentId, ContentId, Edges>> leaves_seen_;
  std::set<std::tuple<Shape, std::array<Ref, 2>, Edges>> phis_seen_;
  int64_t goals_seen_ = 0;
  bool is_stuck_ = false;
};

}  // namespace

std::optional<Difference> first_false_claim(const Contents& contents, const std::vector<Claim>& claims) {
  Prover prover(contents);
  const Claim* open = nullptr;
  for (const Claim& claim : claims) {
    if (std::optional<Difference> why = prover.refute(claim)) return why;
    if (open == nullptr && prover.is_stuck()) open = &claim;
  }
  if (open != nullptr)
    unsupported({},
                "{} depends on a value that one graph carries round a loop, and the other computes on each iteration",
                open->subject);
  return std::nullopt;
}

}  // namespace fuseproof::checker
