#include "fuzz/reduce/needs.h"

#include <algorithm>
#include <map>

#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "compiler/types/verifier.h"
#include "fuzz/reduce/complexity.h"
#include "fuzz/reduce/edits.h"

namespace fuseproof::fuzz {
namespace {

struct StandIn {
  Op op;
  ArgumentList args;
};

Argument integer(int64_t number) { return {number}; }

/// Statements of the class that could take the place of this one.
std::vector<StandIn> stand_ins(std::string_view wide, Candidate& candidate, const Site& site) {
  const Node& node = site.node();
  if (wide == kAnyConstant) {
    const TypeTable types = candidate.types_of(site.function);
    if (node.results.empty() || !types.contains(node.results[0])) return {};
    const Argument size = Argument::list_of(types[node.results[0]].shape);
    const Argument dtype{types[node.results[0]].dtype};
    return {{Op::Full, {size, integer(3), dtype}}, {Op::Ones, {size, dtype}}, {Op::Zeros, {size, dtype}}};
  }
  const std::vector<ValueId> operands = node.operands();
  if (operands.empty()) return {};
  const Argument x{operands[0]};
  if (wide == kAnyCopy) return {{Op::Clone, {x}}, {Op::Mul, {x, integer(1)}}, {Op::Add, {x, integer(0)}}};
  if (wide == kAnyView) {
    return {{Op::Slice, {x, integer(0), integer(-1)}},
            {Op::Select, {x, integer(0), integer(-1)}},
            {Op::Transpose, {x, integer(0), integer(-1)}},
            {Op::Unsqueeze, {x, integer(0)}}};
  }
  if (wide == kAnyReduction) {
    const ArgumentList args = {x, node.arg("dim"), node.arg("keepdim")};
    return {{Op::Sum, args}, {Op::Amax, args}, {Op::Amin, args}};
  }
  if (operands.size() == 1) return {{Op::Neg, {x}}, {Op::Mul, {x, integer(3)}}, {Op::Add, {x, integer(1)}}};
  const ArgumentList both = {x, {operands[1]}};
  return {{Op::Mul, both}, {Op::Sub, both}, {node.in_place ? Op::Copy : Op::Maximum, both}};
}

/// A stand-in may have a bug of its own, so one that fails proves little, but one that passes rules out the class.
bool fails_with_any(std::string_view wide, const std::string& text, size_t statement, const Experiment& still_fails) {
  Candidate candidate(text, 0);
  const Site site = candidate.sites().at(statement);
  const Op original = site.node().op;
  int failures = 0;
  for (StandIn& stand_in : stand_ins(wide, candidate, site)) {
    if (stand_in.op == original) continue;
    Node replacement = make_node(stand_in.op, std::move(stand_in.args));
    replacement.in_place = site.node().in_place;
    replacement.results = site.node().results;
    site.node() = std::move(replacement);
    const std::optional<bool> fails = still_fails(candidate.program());
    // No single view stands for all the others, since on a small tensor some of them change nothing.
    if (fails == false && wide != kAnyView) return false;
    failures += fails == true ? 1 : 0;
  }
  return failures >= 2;
}

Program with_dtype(const std::string& text, DType from, DType to) {
  Candidate candidate(text, 0);
  std::map<const Function*, TypeTable> types;
  for (const Function* function : candidate.functions()) types[function] = candidate.types_of(*function);
  for (ValueInfo& value : candidate.graph().values) {
    if (value.declared_type && value.declared_type->dtype == from) value.declared_type->dtype = to;
  }
  for (const Site& site : candidate.sites()) {
    Node& node = site.node();
    const std::optional<size_t> position = node.info().position_of("dtype");
    if (!position || node.callee) continue;
    const TypeTable& table = types[&site.function];
    const bool is_made_so = node.info().family == Family::Create && !node.results.empty() &&
                            table.contains(node.results[0]) && table[node.results[0]].dtype == from;
    if (!is_made_so && node.args[*position].dtype_or(to) != from) continue;
    node.args[*position] = {to};
    if (node.op != Op::Randn || is_float(to)) continue;
    node.op = Op::Randint;
    node.args.insert(node.args.begin(), {integer(1), integer(10)});
  }
  return candidate.program();
}

/// A reduced program has so few elements that random integers are often 0 or 1, on which many wrong operators are
/// right.
Program with_telling_integers(Program program) {
  if (program.calls.empty()) {
    Function& call = program.calls.emplace_back();
    for (ValueId param : program.graph.body.params) {
      const std::optional<TensorType> type = std::exchange(program.graph.values[param].declared_type, std::nullopt);
      if (type) call.body.results.push_back(add_data(call, *type));
    }
  }
  for (Function& call : program.calls) {
    for (Node& node : call.body.nodes) {
      if (node.op != Op::Randint || node.arg("dtype").dtype_or(DType::I64) == DType::Bool) continue;
      node.args[0] = integer(3);
      node.args[1] = integer(10);
    }
  }
  return program;
}

/// The widest of the dtype's names for which the program fails.
std::string widest_name(const Trait& trait, const std::string& text, const Experiment& still_fails) {
  using enum DType;
  const DType dtype = dtype_named(trait.names[0]).value_or(F32);
  const auto fails_with = [&](std::vector<DType> others, int enough) {
    int failures = 0;
    for (size_t i = 0; i < others.size() && failures < enough; ++i) {
      if (others[i] == dtype) continue;
      const Program other = with_dtype(text, dtype, others[i]);
      std::optional<bool> fails = still_fails(other);
      if (fails == false && is_integer(others[i])) fails = still_fails(with_telling_integers(other)) == true;
      if (fails == false) return false;
      failures += fails == true ? 1 : 0;
    }
    return failures > 0;
  };
  if (!fails_with(is_float(dtype) ? std::vector{F32, F64, F16} : std::vector{I64, I32, I8}, 2)) return trait.names[0];
  const bool is_any = fails_with(is_float(dtype) ? std::vector{I64} : std::vector{F32, F64}, 1);
  return is_any ? trait.names.back() : trait.names[trait.names.size() - 2];
}

/// Where any write will do, the bug is one of aliasing, and these only say how a view came by its layout.
bool is_geometry(const Trait& trait) {
  return trait.names[0] == "several-axes" || (trait.kind == Trait::Kind::Argument && trait.names.back() == kAnyView);
}

bool meets(const Trait& trait, const Words& needs) {
  return std::ranges::any_of(trait.names, [&](const std::string& name) { return needs.contains(name); });
}

/// Makes each change that leaves a valid program with a lower score, until the score is 0. A score may forbid a
/// program by giving nothing.
std::optional<std::string> edit_until_zero(std::string text, std::initializer_list<Edit> edits,
                                           const std::function<std::optional<int64_t>(const std::string&)>& score_of) {
  std::optional<int64_t> score = score_of(text);
  for (bool has_fallen = true; has_fallen && score > 0;) {
    has_fallen = false;
    for (const Edit edit : edits) {
      for (size_t choice = 0; score > 0; ++choice) {
        Candidate candidate(text, choice);
        if (!edit(candidate)) break;
        try {
          std::string edited = print_program(candidate.program());
          verify_program(parse_program(edited));
          const std::optional<int64_t> lower = score_of(edited);
          if (!lower || lower >= score) continue;
          text = std::move(edited);
          score = lower;
        } catch (const Error&) {
          continue;
        }
        has_fallen = true;
        --choice;
      }
    }
  }
  return score == 0 ? std::optional(text) : std::nullopt;
}

/// For each operator of the graph, the dtypes of the first tensors that it is given.
std::map<std::string, std::set<DType>> dtypes_by_operator(const std::string& text) {
  const Program program = parse_program(text);
  const TypeTable types = types_in_call(program.graph, passed_by(program, 0));
  std::map<std::string, std::set<DType>> dtypes;
  for_each_node(program.graph.body, [&](const Node& node) {
    if (!node.operands().empty()) dtypes[node.name()].insert(types[node.operands()[0]].dtype);
  });
  return dtypes;
}

/// An edit can hand a statement an operand of another dtype, and so bring in a bug that the program did not meet.
bool changes_a_dtype(const std::string& text, const std::string& edited) {
  const auto before = dtypes_by_operator(text);
  return std::ranges::any_of(dtypes_by_operator(edited), [&](const auto& after) {
    return before.contains(after.first) && !std::ranges::includes(before.at(after.first), after.second);
  });
}

/// A statement whose readers are gone can show no fault unless its result is returned.
std::string with_all_returned(const std::string& text) {
  Program program = parse_program(text);
  for (size_t i = 0; i < program.graph.body.nodes.size(); ++i) {
    for (ValueId result : program.graph.body.nodes[i].results) {
      if (!is_used(program.graph, result)) program.graph.body.results.push_back(result);
    }
  }
  return print_program(program);
}

}  // namespace

std::vector<std::string> find_needs(const std::string& text, const Experiment& still_fails) {
  std::map<Trait::Kind, Words> found;
  std::map<std::string, std::string> dtypes;
  std::set<size_t> replaceable;
  const std::vector<Trait> traits = traits_of(text);
  for (const Trait& trait : traits) {
    const std::vector<std::string>& names = trait.names;
    if (trait.kind == Trait::Kind::Statement) {
      const auto widest = std::find_if(names.rbegin(), names.rend() - 1, [&](const std::string& wide) {
        return fails_with_any(wide, text, trait.statement, still_fails);
      });
      found[trait.kind].insert(*widest);
      if (*widest != names[0]) replaceable.insert(trait.statement);
    } else if (trait.kind == Trait::Kind::Dtype) {
      if (!dtypes.contains(names[0])) dtypes[names[0]] = widest_name(trait, text, still_fails);
      found[trait.kind].insert(dtypes[names[0]]);
    } else if (trait.kind == Trait::Kind::Other || !replaceable.contains(trait.statement)) {
      found[trait.kind].insert(names[0]);
    }
  }
  for (const Trait& trait : traits) {
    if (is_geometry(trait) && found[Trait::Kind::Statement].contains(std::string(kAnyWrite)))
      found[trait.kind].erase(trait.names[0]);
  }
  if (found[Trait::Kind::Dtype] == Words{std::string(kAnyDtype)}) found.erase(Trait::Kind::Dtype);
  std::vector<std::string> needs;
  for (const auto& [kind, words] : found) needs.insert(needs.end(), words.begin(), words.end());
  return needs;
}

std::optional<std::string> only_with(const std::string& text, const Words& needs) {
  const bool names_a_dtype = std::ranges::any_of(
      needs, [](const std::string& need) { return dtype_named(need) || need == kAnyFloat || need == kAnyInteger; });
  const auto count_extras = [&](const std::string& program) -> std::optional<int64_t> {
    const std::vector<Trait> traits = traits_of(program);
    if (!std::ranges::includes(words_of(traits), needs)) return std::nullopt;
    return std::ranges::count_if(traits, [&](const Trait& trait) {
      if (is_geometry(trait) && needs.contains(std::string(kAnyWrite))) return false;
      return !meets(trait, needs) && (trait.kind != Trait::Kind::Dtype || names_a_dtype);
    });
  };
  const std::optional<std::string> cut =
      edit_until_zero(text,
                      {keep_one_call, declare_inputs, inline_call, flatten_block, bypass_statement, feed_from_caller,
                       remove_statement, detach_input, drop_parameter, drop_axis, shrink_size, simplify_argument},
                      count_extras);
  if (!cut || (names_a_dtype && changes_a_dtype(text, *cut))) return std::nullopt;
  return with_all_returned(*cut);
}

std::optional<std::string> without(const std::string& text, const std::string& need) {
  const bool is_of_caller = need == "strided-input" || need == "shared-inputs" || need == "several-calls";
  const auto count = [&](const std::string& program) {
    return std::ranges::count_if(traits_of(program), [&](const Trait& trait) {
      return (is_of_caller || trait.kind == Trait::Kind::Statement) && meets(trait, {need});
    });
  };
  if (count(text) == 0) return std::nullopt;
  if (is_of_caller) return edit_until_zero(text, {keep_one_call, declare_inputs, detach_input}, count);
  // Bypassing comes first, since new data from the caller may hide a bug that the old data showed.
  return edit_until_zero(text, {bypass_statement, feed_from_caller, inline_call, flatten_block, remove_statement},
                         count);
}

}  // namespace fuseproof::fuzz
