#include <algorithm>

#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {
namespace {

using Value = Draft::Value;

/// Each recipe starts from a tensor, and gives up quietly where its type does not suit.
struct Recipe {
  std::string_view name;
  bool (*weave)(Draft&, ValueId);
};

Value copy_of(Draft& draft, ValueId x) {
  switch (draft.choices().between(0, 6)) {
    case 0: return draft.add(Op::Mul, {{x}, integer(1)});
    case 1: return draft.add(draft.choices().one_of({Op::Add, Op::Sub}), {{x}, integer(0)});
    case 2: return draft.add(Op::To, {{x}, {draft.type_of(x).dtype}, {false}, {true}});
    default: return draft.add(Op::Clone, {{x}});
  }
}

/// Returns a tensor that no neighbour fuses with, so that it must lie in memory.
Value buffer_from(Draft& draft, ValueId x) {
  const TensorType type = draft.type_of(x);
  return draft.add(
      Op::Cumsum,
      {{x}, draw_axis(draft, type.shape.size()), type.dtype == DType::Bool ? Argument{} : Argument{type.dtype}});
}

bool use_both(Draft& draft, const Value& a, const Value& b) {
  return a && b && draft.add(draft.choices().one_of({Op::Add, Op::Add, Op::Maximum}), {{*a}, {*b}});
}

bool snapshot(Draft& draft, ValueId x) {
  Choices& choices = draft.choices();
  Value kept;
  if (choices.percent(65)) {
    kept = copy_of(draft, x);
  } else {
    kept = choices.percent(50) ? add_successor(draft, x) : propose_scatter_to(draft, x, false);
  }

  if (!kept) return false;
  const Value other = draft.pick([&](ValueId v) {
    return !draft.may_share_storage(v, x) && v != *kept && draft.type_of(v).dtype == draft.type_of(x).dtype &&
           draft.type_of(v).shape == draft.type_of(x).shape;
  });
  if (other && choices.percent(50))
    return draft.add_in_place(Op::Copy, {{x}, {*other}}) && draft.add_in_place(Op::Copy, {{*other}, {*kept}});
  return propose_write_to(draft, draft.pick_alias_of(x)) && use_both(draft, kept, x);
}

bool write_from_itself(Draft& draft, ValueId x) {
  const Shape shape = draft.type_of(x).shape;
  const Op op = draft.choices().one_of({Op::Copy, Op::Copy, Op::Add});
  if (shape.empty() || draft.choices().percent(60)) {
    const Value source = propose_rearrangement_of(draft, x);
    return source && draft.add_in_place(op, {{x}, {*source}});
  }
  const Argument axis = draw_axis(draft, shape.size());
  std::array parts = {draft.add(Op::Slice, {{x}, axis, integer(1)}),
                      draft.add(Op::Slice, {{x}, axis, {}, integer(-1)})};
  if (draft.choices().percent(50)) std::swap(parts[0], parts[1]);
  const auto& [target, source] = parts;
  return target && source && draft.add_in_place(op, {{*target}, {*source}});
}

bool write_twice(Draft& draft, ValueId x) {
  if (draft.choices().percent(50)) return propose_scatter_to(draft, x, true) && write_from_itself(draft, x);
  return propose_write_to(draft, draft.pick_alias_of(x)) && propose_scatter_to(draft, x, true);
}

bool write_a_part(Draft& draft, ValueId x) {
  bool has_written = false;
  for (int64_t count = draft.choices().between(1, 2); count > 0; --count) {
    const Value part = propose_view_of(draft, x);
    if (part && draft.choices().percent(30)) propose_write_to(draft, x);
    has_written = (part && propose_write_to(draft, *part)) || has_written;
  }
  add_successor(draft, x);
  return has_written;
}

bool equal_constants(Draft& draft, ValueId x) {
  const Op op = draft.choices().one_of({Op::ZerosLike, Op::OnesLike, Op::Abs});
  const Value a = draft.add(op, {{x}});
  const Value b = draft.add(op, {{x}});
  if (!a || !b) return false;
  const ValueId part = draft.choices().percent(50) ? propose_view_of(draft, *a).value_or(*a) : *a;
  return propose_write_to(draft, part) && propose_write_to(draft, *b);
}

bool write_a_cat(Draft& draft, ValueId x) {
  const ValueId operand = add_successor(draft, x);
  const Value joined =
      draft.add(Op::Cat, {{ArgumentList{{operand}, {x}}}, draw_axis(draft, draft.type_of(x).shape.size())});
  if (!joined) return false;
  const ValueId part = draft.choices().percent(60) ? propose_view_of(draft, *joined).value_or(*joined) : *joined;
  return propose_write_to(draft, part) && use_both(draft, operand, x);
}

bool keep_a_view(Draft& draft, ValueId x) {
  const Value base = buffer_from(draft, x);
  const Value view = base ? draft.add(draft.choices().one_of({Op::Detach, Op::Contiguous}), {{*base}}) : base;
  const Value rival = buffer_from(draft, add_successor(draft, x));
  return rival && use_both(draft, view, propose_rearrangement_of(draft, *rival));
}

bool reductions_in_a_row(Draft& draft, ValueId x) {
  const auto centre = [&](ValueId value) {
    const Value top = draft.add(draft.choices().one_of({Op::Amax, Op::Amin}),
                                {{value}, draw_axis(draft, draft.type_of(value).shape.size()), {true}});
    return top ? draft.add(Op::Sub, {{value}, {*top}}) : top;
  };
  const Value once = centre(x);
  if (!once || draft.depth() > 0 || draft.choices().percent(60)) return once && centre(*once);
  add_loop(draft, 3, {*once}, [&](ValueId /*counter*/, const std::vector<ValueId>& carried) {
    return std::vector{centre(carried[0]).value_or(carried[0])};
  });
  return true;
}

/// The scale is one row or one column, which a persistent kernel loads ahead and keeps beside the rows. Both are f32
/// and in memory, so that their buffers are of one width and may share registers.
bool scale_and_normalise(Draft& draft, ValueId x) {
  Choices& choices = draft.choices();
  if (draft.type_of(x).shape.size() < 2) return false;
  const Value floats = draft.add(Op::To, {{x}, {DType::F32}});
  const Value rows = floats ? buffer_from(draft, *floats) : floats;
  if (!rows) return false;
  const Value scale = draft.add(Op::Slice, {{*rows}, integer(choices.one_of({0, -1})), integer(0), integer(1)});
  const Value scaled = scale ? draft.add(choices.one_of({Op::Div, Op::Div, Op::Sub}), {{*rows}, {*scale}}) : scale;
  if (!scaled) return false;
  const Op normalise = choices.one_of({Op::Softmax, Op::LogSoftmax});
  return draft.add(normalise, {{*scaled}, integer(choices.one_of({-1, -1, 0}))}).has_value();
}

/// A tensor meets its own transpose, in a matmul or element by element.
bool cross_the_axes(Draft& draft, ValueId x) {
  constexpr int64_t kMostProducts = 100'000;
  const Shape shape = draft.type_of(x).shape;
  const Value crossed = shape.size() < 2 ? std::nullopt : draft.add(Op::Transpose, {{x}, integer(-1), integer(-2)});
  if (!crossed) return false;
  const bool is_wide = shape.back() > shape[shape.size() - 2];
  if (draft.choices().percent(20) ||
      element_count(shape) * std::min(shape.back(), shape[shape.size() - 2]) > kMostProducts)
    return draft.add(Op::Clone, {{*crossed}}).has_value();
  return draft.add(Op::Matmul, {{is_wide ? x : *crossed}, {is_wide ? *crossed : x}}).has_value();
}

bool long_narrow_sum(Draft& draft, ValueId /*x*/) {
  Choices& choices = draft.choices();
  const DType dtype = choices.one_of({DType::F16, DType::BF16});
  const Argument size = Argument::list_of({(dtype == DType::F16 ? 2048 : 256) + choices.between(1, 300)});
  Value terms = draft.add(Op::Ones, {size, {dtype}});
  if (terms && choices.percent(50)) {
    const Value high = draft.add(Op::Full, {size, integer(7), {dtype}});
    const Value low = high ? draft.add(Op::Neg, {{*high}}) : high;
    if (high && low) terms = draft.add(Op::Cat, {{ArgumentList{{*high}, {*terms}, {*low}}}});
  }
  return terms && draft.add(Op::Sum, {{*terms}});
}

/// The difference is just what the cast rounds away.
bool narrow_and_widen(Draft& draft, ValueId x) {
  const Value floats = draft.add(Op::To, {{x}, {DType::F32}});
  const Value wide = floats ? draft.add(Op::Div, {{*floats}, integer(3)}) : floats;
  if (!wide) return false;
  const Value narrow = draft.add(Op::To, {{*wide}, {draft.choices().one_of({DType::F16, DType::BF16})}});
  return narrow && draft.add(Op::Sub, {{*wide}, {*narrow}});
}

bool update_and_broadcast(Draft& draft, ValueId x) {
  const Value small = draft.pick(
      [&](ValueId v) { return element_count(draft.type_of(v).shape) < element_count(draft.type_of(x).shape); });
  return small && propose_write_to(draft, *small) && use_both(draft, x, small);
}

bool write_an_expansion(Draft& draft, ValueId x) {
  Shape shape = draft.type_of(x).shape;
  shape.insert(shape.begin(), 2);
  const Value expanded = draft.add(Op::Expand, {{add_successor(draft, x)}, Argument::list_of(shape)});
  return expanded && propose_scatter_to(draft, *expanded, false);
}

bool observe_a_layout(Draft& draft, ValueId x) {
  const Value turned = draft.add(Op::Transpose, {{x}, integer(0), integer(-1)});
  const Value copy = turned ? copy_of(draft, *turned) : turned;
  const Argument size = Argument::list_of({element_count(draft.type_of(x).shape)});
  const Value flat = copy ? draft.add(Op::AsStrided, {{*copy}, size, Argument::list_of({1})}) : copy;
  return use_both(draft, flat, flat);
}

bool pass_references_round(Draft& draft, ValueId x) {
  if (draft.depth() > 0 || !draft.swarm().has(Feature::ControlFlow)) return false;
  if (draft.choices().percent(35)) {
    const Value first = draft.add(Op::Select, {{x}, integer(0), integer(0)});
    const Value last = draft.add(Op::Select, {{x}, integer(0), integer(-1)});
    const Value row = first && last ? add_choice_between(draft, *first, *last) : std::nullopt;
    return row && propose_write_to(draft, *row);
  }
  const std::vector initial = {add_successor(draft, x), add_successor(draft, x)};
  add_loop(
      draft, draft.choices().between(2, 5), initial, [&](ValueId /*counter*/, const std::vector<ValueId>& carried) {
        if (draft.choices().percent(40)) propose_write_to(draft, carried[1]);
        return std::vector{draft.choices().percent(75) ? add_successor(draft, carried[1]) : carried[1], carried[0]};
      });
  return true;
}

/// Derives a value from a tensor, and leaves it for the caller while the tensor is written.
bool outlive_a_write(Draft& draft, ValueId x) {
  Choices& choices = draft.choices();
  const ValueId read = choices.percent(35) ? propose_view_of(draft, x).value_or(x) : x;
  Value derived;
  switch (choices.between(0, 3)) {
    case 0: derived = add_successor(draft, read); break;
    case 1: derived = propose_scatter_to(draft, read, false); break;
    default: derived = propose_move_of(draft, read);
  }
  if (!derived) return false;
  draft.keep(*derived);
  if (choices.percent(30)) propose_write_to(draft, *derived);
  // An update is often computed apart and then copied back.
  if (choices.percent(35) && draft.add_in_place(Op::Copy, {{read}, {*derived}})) return true;
  return propose_write_to(draft, choices.percent(35) ? propose_view_of(draft, x).value_or(x) : x);
}

// A tensor that is passed with a slice of itself, and differently on each call, is drawn with the inputs.
// Each new entry makes the others rarer: raise the chance of Feature::Recipes with it, and watch the fault score.
constexpr auto kRecipes = std::to_array<Recipe>({
    {"snapshot", snapshot},
    {"snapshot", snapshot},
    {"write from itself", write_from_itself},
    {"write from itself", write_from_itself},
    {"write twice", write_twice},
    {"write a part", write_a_part},
    {"equal constants", equal_constants},
    {"write a cat", write_a_cat},
    {"keep a view", keep_a_view},
    {"reductions in a row", reductions_in_a_row},
    {kNormalisingRecipe, scale_and_normalise},
    {kNormalisingRecipe, scale_and_normalise},
    {kNormalisingRecipe, scale_and_normalise},
    {kNormalisingRecipe, scale_and_normalise},
    {"cross the axes", cross_the_axes},
    {"cross the axes", cross_the_axes},
    {"cross the axes", cross_the_axes},
    {"long narrow sum", long_narrow_sum},
    {"narrow and widen", narrow_and_widen},
    {"update and broadcast", update_and_broadcast},
    {"write an expansion", write_an_expansion},
    {"observe a layout", observe_a_layout},
    {"pass references round", pass_references_round},
});

constexpr auto kAliasingRecipes = std::to_array<Recipe>({
    {"snapshot", snapshot},
    {"snapshot", snapshot},
    {"outlive a write", outlive_a_write},
    {"outlive a write", outlive_a_write},
    {"write from itself", write_from_itself},
    {"write twice", write_twice},
    {"write a part", write_a_part},
    {"write a part", write_a_part},
    {"equal constants", equal_constants},
    {"write a cat", write_a_cat},
    {"update and broadcast", update_and_broadcast},
    {"write an expansion", write_an_expansion},
    {"observe a layout", observe_a_layout},
});

}  // namespace

void propose_recipe(Draft& draft) {
  Choices& choices = draft.choices();
  const Recipe recipe =
      draft.swarm().focus != Focus::Aliasing ? choices.one_of(kRecipes) : choices.one_of(kAliasingRecipes);
  const ValueId x = choices.percent(40) ? draft.pick_input() : draft.pick();
  if (recipe.weave(draft, x)) draft.recipes().insert(recipe.name);
}

}  // namespace fuseproof::fuzz
