#include "oracle/checker/values/print.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracle/checker/values/data.h"
#include "oracle/checker/values/folds.h"

namespace fuseproof::checker::values {
namespace {

using Kind = Term::Kind;
using enum ScalarOp;

std::string_view sign_of(const Term& term) {
  if (term.sort != Term::Sort::Scalar) return "";
  switch (term.op) {
    case Add: return "+";
    case Sub: return "-";
    case Mul: return "*";
    case Div: return "/";
    case Eq: return "==";
    case Ne: return "!=";
    case Lt: return "<";
    case Le: return "<=";
    default: return "";
  }
}

std::string name_of_fold(const Term& term) {
  if (term.sort == Term::Sort::Update) return "scatter";
  if (term.sort == Term::Sort::Pair) return fmt::format("arg{}", name_of(term.op));
  if (term.op == Add || term.op == Mul) return term.op == Add ? "sum" : "product";
  if (term.op == Or || term.op == And) return term.op == Or ? "any" : "all";
  return std::string(name_of(term.op));
}

/// Skips what a reader would take for granted: a widening, an optional rounding, and what is already decided.
TermId plain(Terms& terms, TermId id) {
  const Term& term = terms[id];
  const bool is_widening =
      term.is(Cast) && is_float(term.dtype) && is_exact_widening(terms[term.operands[0]].dtype, term.dtype);
  const bool is_one_update = term.kind == Kind::Fold && term.sort == Term::Sort::Update && term.index == Index(1);
  if (is_widening || is_one_update || term.kind == Kind::MayRound || term.kind == Kind::Either)
    return plain(terms, term.operands[0]);
  if (const std::optional<Index> index = term.kind == Kind::Apply ? as_index(terms, id) : std::nullopt;
      index && index->is_constant())
    return terms.constant(term.dtype, {index->offset()});
  const std::optional<Choice> choice = term.is(Select) ? as_choice(terms, id) : std::nullopt;
  if (!choice || !choice->range.index.is_constant()) return id;
  return plain(terms, terms.guarded(choice->range, choice->inside, choice->outside));
}

class Printer {
 public:
  Printer(Terms& terms, const NameOf& name_of) : terms_(terms), name_of_(name_of) {}

  std::string term(TermId whole, int depth, bool is_operand = false) {
    const TermId id = plain(terms_, whole);
    const Term& t = terms_[id];
    if (depth <= 0 && t.arity > 0) return "...";
    const auto operand = [&](size_t i) { return term(t.operands.at(i), depth - 1); };
    switch (t.kind) {
      case Kind::Constant: return to_string(t.scalar(), t.dtype);
      case Kind::Element:
        return fmt::format("{}[{}]", name_of_(static_cast<SourceId>(t.number)), index(t.index, depth));
      case Kind::Position:
        return fmt::format(
            fmt::runtime(is_operand && t.index.parts().size() + (t.index.offset() != 0 ? 1 : 0) > 1 ? "({})" : "{}"),
            index(t.index, depth));
      case Kind::Apply: return applied(id, depth, is_operand);
      case Kind::Function: return fmt::format("{}({})", kFunctions.at(static_cast<size_t>(t.number)), operand(0));
      case Kind::Guarded:
        return fmt::format("({} if 0 <= {} < {} else {})", operand(0), index(t.index, depth), t.number, operand(1));
      case Kind::Fold: return folded(t, depth);
      case Kind::Bits: return fmt::format("the bits of {} as {}", operand(0), name_of(t.dtype));
      case Kind::Pair: return fmt::format("{} at {}", operand(0), operand(1));
      case Kind::Field: return fmt::format("{}{}", t.number == 0 ? "the value of " : "", term(t.operands[0], depth));
      case Kind::Update: return fmt::format("{} to [{}]", operand(0), index(t.index, depth));
      default: return fmt::format("<{}>", terms_.why_unknown(id).value_or("unknown"));
    }
  }

 private:
  static constexpr size_t kMostOperands = 1'000'000;
  static constexpr auto kFunctions = std::to_array<std::string_view>(
      {"exp", "log", "sin", "cos", "tanh", "erf", "rsqrt", "expm1", "log1p", "asin", "acos", "atan", "sinh", "cosh"});

  std::string atom(AtomId id, int depth) {
    const Atom a = terms_.indices[id];
    if (a.kind == Atom::Kind::Variable) return a.name;
    if (a.is_data()) return term(a.source, depth - 1, true);
    const bool is_sum = a.of.parts().size() > 1 || a.of.offset() != 0;
    return fmt::format("({}{}{}{}{})", is_sum ? "(" : "", index(a.of, depth), is_sum ? ")" : "",
                       a.divisor > 1 ? fmt::format(" // {}", a.divisor) : "",
                       a.kind == Atom::Kind::Coordinate ? fmt::format(" % {}", a.extent) : "");
  }

  std::string index(const Index& sum, int depth) {
    std::vector<int64_t> factors;
    for (const auto& [id, factor] : sum.parts())
      factors.push_back(terms_.indices[id].kind == Atom::Kind::Check ? 0 : factor);
    return Affine(sum.offset(), factors).to_string([&](VarId var) {
      return atom(sum.parts()[index_of(var)].atom, depth);
    });
  }

  /// Folds that stand one inside the other are written as one.
  std::string folded(const Term& outermost, int depth) {
    std::vector<std::string> loops;
    TermId body{};
    for (const Term* fold = &outermost; fold->kind == Kind::Fold && fold->op == outermost.op; fold = &terms_[body]) {
      loops.push_back(fmt::format("{} < {}", terms_.indices[fold->variable()].name, index(fold->index, depth)));
      body = fold->operands[0];
    }
    return fmt::format("{}({} for {})", name_of_fold(outermost), term(body, depth - 1), fmt::join(loops, ", "));
  }

  /// Lists the operands of a chain of one operation. It stops early in one that is too long to count.
  void flatten(TermId id, ScalarOp op, std::vector<TermId>& operands) {
    const Term& t = terms_[plain(terms_, id)];
    if (!t.is(op) || operands.size() > kMostOperands) {
      operands.push_back(id);
      return;
    }
    flatten(t.operands[0], op, operands);
    flatten(t.operands[1], op, operands);
  }

  std::string applied(TermId id, int depth, bool is_operand) {
    constexpr size_t kShown = 4;
    const Term& t = terms_[id];
    std::vector<TermId> operands;
    bool is_too_long = false;
    if (const Identities* row = identities_of(t.op); row != nullptr && row->neutral != nullptr) {
      flatten(id, t.op, operands);
      const TermId neutral = terms_.neutral(t.op, id);
      is_too_long = operands.size() > kMostOperands;
      if (operands.size() > kShown)
        std::erase_if(operands, [&](TermId each) { return plain(terms_, each) == neutral; });
      if (operands.empty()) return term(neutral, depth);
    }
    std::vector<std::string> texts;
    if (operands.size() > kShown || t.sort != Term::Sort::Scalar) {
      for (TermId operand : std::span(operands).first(std::min(kShown, operands.size())))
        texts.push_back(term(operand, depth - 1));
      if (operands.size() > kShown)
        texts.push_back(is_too_long ? "and many more" : fmt::format("and {} more", operands.size() - kShown));
      return fmt::format("{}({})", name_of_fold(t), fmt::join(texts, ", "));
    }
    const std::string_view sign = sign_of(t);
    for (TermId operand : std::span(t.operands).first(t.arity))
      texts.push_back(term(operand, depth - 1, !sign.empty()));
    if (sign.empty())
      return fmt::format("{}({})", t.op == Cast ? name_of(t.dtype) : name_of(t.op), fmt::join(texts, ", "));
    return fmt::format(fmt::runtime(is_operand ? "({} {} {})" : "{} {} {}"), texts[0], sign, texts[1]);
  }

  Terms& terms_;
  const NameOf& name_of_;
};

}  // namespace

std::string to_string(Terms& terms, TermId term, const NameOf& name_of) {
  constexpr size_t kLongest = 140;
  constexpr int kDeepest = 10;
  Printer printer(terms, name_of);
  std::string text = printer.term(term, 1);
  for (int depth = 2; depth <= kDeepest; ++depth) {
    std::string deeper = printer.term(term, depth);
    if (deeper.size() > kLongest || deeper == text) break;
    text = std::move(deeper);
  }
  return text;
}

Parting find_parting(Terms& terms, TermId got, TermId wanted, const NameOf& name_of) {
  Matcher matcher(terms);
  const auto text = [&](TermId term) { return to_string(terms, term, name_of); };
  int depth = 0;
  for (;; ++depth) {
    const Term& mine = terms[got];
    const Term& theirs = terms[wanted];
    if (theirs.kind == Kind::MayRound || theirs.kind == Kind::Either) {
      const bool is_rounded = theirs.kind == Kind::MayRound && mine.is(Cast) && terms[mine.operands[0]].is(Cast);
      if (is_rounded) got = terms[mine.operands[0]].operands[0];
      wanted = theirs.operands[0];
      continue;
    }
    if (mine.kind != theirs.kind || mine.op != theirs.op || mine.number != theirs.number || mine.kind == Kind::Fold)
      break;
    std::vector<size_t> different;
    for (size_t i = 0; i < mine.arity; ++i) {
      if (!matcher.matches(mine.operands.at(i), theirs.operands.at(i))) different.push_back(i);
    }
    if (different.empty() || (different.size() > 1 && mine.depth < 3)) break;
    got = mine.operands.at(different[0]);
    wanted = theirs.operands.at(different[0]);
  }
  Parting parting{"", {got, wanted}};
  if (terms[wanted].kind != Kind::Fold) {
    if (depth > 1 && text(got) != text(wanted))
      parting.remark = fmt::format("it has {} in the place of {}", text(got), text(wanted));
    return parting;
  }
  const FoldFault fault = match_fold(matcher, got, terms[wanted], {}).value_or(FoldFault{});
  std::vector<std::string> faults;
  for (const auto& [term, wording] : {std::pair(fault.missing, "leaves out {}"),
                                      {fault.repeated, "takes {} more than once"},
                                      {fault.stray, "takes in {}"}}) {
    if (!term) continue;
    faults.push_back(fmt::format(fmt::runtime(wording), text(*term)));
    parting.suspects.insert(parting.suspects.end() - 2, *term);
  }
  if (!faults.empty())
    parting.remark = fmt::format("its {} {}", name_of_fold(terms[wanted]), fmt::join(faults, " and "));
  return parting;
}

}  // namespace fuseproof::checker::values
