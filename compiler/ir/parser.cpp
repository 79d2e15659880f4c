#include "compiler/ir/parser.h"

#include <algorithm>
#include <map>

#include "compiler/ir/declaration.h"
#include "compiler/ir/literals.h"
#include "compiler/ir/names.h"
#include "compiler/ir/numbers.h"
#include "compiler/ir/op_lookup.h"

namespace fuseproof {
namespace {

/// Blocks and lists are walked recursively everywhere, so their depth is bounded here.
constexpr int kMaxNesting = 64;
/// Calls are inlined, and a few lines of operators that call each other twice could ask for any amount.
constexpr int64_t kMaxOperatorSize = 100'000;
constexpr int64_t kMaxStatements = 250'000;
constexpr size_t kMaxBytes = size_t{32} << 20;

class Parser : TokenStream {
 public:
  Parser(std::string_view text, CustomOps& ops, bool is_lowered)
      : TokenStream(text), ops_(ops), is_lowered_(is_lowered) {}

  /// The text is read twice. This first pass reads only the custom operators, so that the graph may call one that is
  /// defined after it.
  void operators(bool allows_other_parts) {
    while (token().kind != TokenKind::End) {
      if (at("op")) {
        custom_op();
      } else if (allows_other_parts && (at("inputs") || at("graph"))) {
        skip_part();
      } else if (allows_other_parts) {
        return;  // The second pass reports it, after any mistake that comes before it.
      } else {
        expected("'op'");
      }
    }
  }

  Program program() {
    Program program;
    bool has_graph = false;
    while (token().kind != TokenKind::End) {
      if (at("op")) {
        skip_part();
      } else if (at("inputs")) {
        program.calls.push_back(function());
      } else if (at("graph")) {
        if (std::exchange(has_graph, true)) bad_input(token().loc, "a program has only one graph");
        program.graph = function();
      } else {
        expected("'op', 'inputs' or 'graph'");
      }
    }
    if (!has_graph) bad_input(token().loc, "the program has no graph");
    return program;
  }

 private:
  void skip_part() {
    for (int depth = 0; token().kind != TokenKind::End;) {
      const bool closes = at("}");
      depth += at("{") ? 1 : 0;
      take();
      if (closes && --depth <= 0) return;
    }
  }

  std::shared_ptr<const CustomOp> find_op(std::string_view name) const {
    const auto found = std::ranges::find_if(ops_, [&](const auto& op) { return op->name == name; });
    return found == ops_.end() ? nullptr : *found;
  }

  void custom_op() {
    start_function();
    const auto op = std::make_shared<CustomOp>();
    const std::vector<Token> names = parse_declaration(*this, *op);
    if (find_op(op->name)) bad_input(function_.loc, "the operator {} is already defined", op->name);
    std::vector<Token> tensors;
    for (size_t i = 0; i < names.size(); ++i) {
      const auto& [name, kind, may_be_none, fallback] = op->info.params[i];
      const DType whole = kind == ParamKind::Int ? DType::I64 : DType::Bool;
      if (kind == ParamKind::Tensor) {
        tensors.push_back(names[i]);
      } else {
        scalars_[names[i].text] = {i, name, kind == ParamKind::Number ? DType::F64 : whole};
      }
    }
    function_.body = block("return", tensors);
    if (function_.body.results.size() != op->results.size()) {
      bad_input(function_.body.loc, "{} is declared with {} results, but returns {}", op->name, op->results.size(),
                function_.body.results.size());
    }
    for_each_node(function_.body, [&](const Node& node) {
      op->expanded_size += 1 + (node.callee ? node.callee->expanded_size : 0);
      op->depth = std::max(op->depth, node.callee ? node.callee->depth + 1 : 1);
    });
    if (op->expanded_size > kMaxOperatorSize || op->depth > kMaxNesting) {
      bad_input(function_.loc, "an operator may come to at most {} statements, in calls that nest {} deep",
                kMaxOperatorSize, kMaxNesting);
    }
    op->body = std::move(function_);
    ops_.push_back(op);
  }

  void nest() {
    if (++depth_ > kMaxNesting) bad_input(token().loc, "blocks and lists may nest at most {} deep", kMaxNesting);
  }

  void require_new(const Token& name) const {
    if (visible_.contains(name.text) || scalars_.contains(name.text))
      bad_input(name.loc, "%{} is already defined", name.text);
  }

  ValueId define(const Token& name) {
    require_new(name);
    const ValueId value = function_.values.add({names_.claim(std::string(name.text)), std::nullopt});
    visible_.emplace(name.text, value);
    defined_.push_back(name.text);
    return value;
  }

  ValueId use() {
    const Token name = expect(TokenKind::ValueName, "a value such as %x");
    if (scalars_.contains(name.text)) bad_input(name.loc, "%{} is a number, and a tensor is needed here", name.text);
    const auto found = visible_.find(name.text);
    if (found == visible_.end()) bad_input(name.loc, "%{} is not defined here", name.text);
    return found->second;
  }

  /// Consumes the keyword that opens the function.
  void start_function() {
    function_ = {};
    statements_ = 0;
    names_ = {};
    visible_.clear();
    defined_.clear();
    scalars_.clear();
    function_.loc = token().loc;
    tensor_params_.reset();
    in_graph_ = take().text != "inputs";
  }

  Function function() {
    start_function();

    std::vector<ValueId> params;
    if (in_graph_) {
      expect("(");
      list_until(")", [&] { parameter(params); });
      tensor_params_ = params.size();
    }
    function_.body = block("return", {});
    function_.body.params = std::move(params);
    return std::move(function_);
  }

  void parameter(std::vector<ValueId>& tensors) {
    const Token name = expect(TokenKind::ValueName, "a parameter such as %x");
    const bool has_type = accept(":");
    // `bool[4]` is a tensor.
    if (const std::optional<DType> number = number_type_named(token().text);
        has_type && number && token_after().text != "[") {
      take();
      require_new(name);
      scalars_[name.text] = function_.number_params.emplace_back(
          ScalarParam{function_.number_params.size(), names_.claim(std::string(name.text)), *number});
      return;
    }
    if (!function_.number_params.empty()) bad_input(name.loc, "the tensors come first, and then the numbers");
    const ValueId value = tensors.emplace_back(define(name));
    if (!has_type) return;
    const auto dtype = dtype_spelled(token().text);
    if (!dtype) expected("a dtype (bool, u8, i8, i32, i64, f16, bf16, f32 or f64)");
    const SourceLoc loc = take().loc;
    Shape shape;
    expect("[");
    list_until("]", [&] { shape.push_back(count("a size")); });
    function_.values[value].declared_type = located_at(loc, [&] { return TensorType::contiguous(*dtype, shape); });
  }

  int64_t count(std::string_view what) {
    const Token token = expect(TokenKind::Number, what);
    const Argument number = number_from(token);
    if (!number.is<int64_t>() || number.integer() < 0) bad_input(token.loc, "{} must be an integer, 0 or more", what);
    return number.integer();
  }

  Block block(std::string_view terminator, const std::vector<Token>& params) {
    nest();
    const size_t outer_count = defined_.size();
    Block block;
    for (const Token& name : params) block.params.push_back(define(name));
    expect("{");
    while (!at("}") && !at("return") && !at("yield")) block.nodes.push_back(statement());
    block.loc = token().loc;
    if (!at("}")) {
      expect(terminator);
      list_until("}", [&] { result(block, !in_graph_ && terminator == "return"); });
    } else {
      take();
    }
    for (; defined_.size() > outer_count; defined_.pop_back()) visible_.erase(defined_.back());
    --depth_;
    return block;
  }

  void result(Block& block, bool may_be_number) {
    const Token first = token();
    if (first.kind == TokenKind::ValueName || !may_be_number) {
      block.results.push_back(use());
      if (may_be_number && !function_.number_results.empty())
        bad_input(first.loc, "the tensors come first, and then the numbers");
    } else if (!function_.number_results.emplace_back(argument()).is_number()) {
      bad_input(first.loc, "an inputs block returns values such as %x, and numbers");
    }
  }

  Node statement() {
    std::vector<Token> names;
    if (token().kind == TokenKind::ValueName) {
      names.push_back(take());
      while (accept(",")) names.push_back(expect(TokenKind::ValueName, "a value such as %x"));
      expect("=");
    }
    const Token word = expect(TokenKind::Word, names.empty() ? "a statement or '}'" : "an operator");
    Node node;
    if (word.text == "if") {
      node = branch();
    } else if (word.text == "for") {
      node = loop(std::nullopt);
    } else if (word.text == "while") {
      const ValueId condition = use();
      if (!accept("for")) expected("'for' and a limit, as in 'while %go for %i in 100'");
      node = loop(condition);
    } else {
      node = call(word);
    }
    node.loc = word.loc;
    statements_ += 1 + (node.callee ? node.callee->expanded_size : 0);
    if (statements_ > kMaxStatements && !is_lowered_)
      bad_input(word.loc, "a program may come to at most {} statements", kMaxStatements);
    for (const Token& name : names) node.results.push_back(define(name));
    return node;
  }

  Node branch() {
    Node node = make_node(Op::If, {{use()}});
    node.blocks.push_back(block("yield", {}));
    node.blocks.push_back(accept("else") ? block("yield", {}) : Block{{}, {}, {}, node.blocks[0].loc});
    return node;
  }

  Node loop(std::optional<ValueId> condition) {
    std::vector<Token> params = {expect(TokenKind::ValueName, "a counter such as %i")};
    expect("in");
    const Argument trips{count("the trip count")};
    Node node = condition ? make_node(Op::While, {{*condition}, trips}) : make_node(Op::For, {trips});
    if (accept("with")) {
      expect("(");
      list_until(")", [&] {
        params.push_back(expect(TokenKind::ValueName, "a carried value such as %acc"));
        expect("=");
        node.args.push_back({use()});
      });
    }
    node.blocks.push_back(block("yield", params));
    return node;
  }

  Node call(const Token& word) {
    const std::shared_ptr<const CustomOp> callee = find_op(word.text);
    const OpSpelling spelling = callee ? OpSpelling{Op::Call, false} : look_up_op(word.text, word.loc, is_lowered_);

    if (in_graph_ && (spelling.op == Op::Randn || spelling.op == Op::Randint || spelling.op == Op::Load)) {
      bad_input(word.loc, "{} may be used only in an inputs block", word.text);
    }
    ArgumentList positional;
    std::vector<Keyword> keywords;
    expect("(");
    list_until(")", [&] {
      if (token().kind == TokenKind::Word && token_after().text == "=") {
        const std::string keyword(take().text);
        take();
        keywords.push_back({keyword, argument()});
      } else {
        if (!keywords.empty()) bad_input(token().loc, "an argument by position cannot follow one by keyword");
        positional.push_back(argument());
      }
    });
    Node node = located_at(word.loc, [&] {
      return callee ? make_call(callee, std::move(positional), std::move(keywords))
                    : make_node(spelling.op, std::move(positional), std::move(keywords));
    });
    node.in_place = spelling.in_place;
    if (node.in_place && node.out())
      bad_input(word.loc, "{} writes its first argument, and takes no 'out='", word.text);
    return node;
  }

  Argument argument() {
    switch (token().kind) {
      case TokenKind::ValueName:
        return scalars_.contains(token().text) ? Argument{scalars_.at(take().text)} : Argument{use()};
      case TokenKind::Number: return number_from(take());
      case TokenKind::String: return {std::string(take().text)};
      case TokenKind::Word: {
        const Token word = take();
        return at("(") ? formula(word) : constant_from(word);
      }
      default: break;
    }
    if (at("(")) bad_input(token().loc, "a list is written in square brackets, as in [0, 1]");
    if (!accept("[")) expected("an argument");
    nest();
    ArgumentList items;
    list_until("]", [&] { items.push_back(argument()); });
    --depth_;
    return {std::move(items)};
  }

  Argument formula(const Token& word) {
    const auto refuse = [&] {
      bad_input(word.loc, "calls do not nest; give the result of {} a name first", word.text);
    };
    const std::optional<NumberOp> op = number_op_named(word.text);
    if (!op) refuse();
    nest();
    ArgumentList operands;
    expect("(");
    list_until(")", [&] { operands.push_back(argument()); });
    --depth_;
    if (op != NumberOp::Size && std::ranges::any_of(operands, &Argument::is_value)) refuse();
    if (!tensor_params_) bad_input(word.loc, "only the graph can compute a number, such as {}(...)", word.text);
    if (!operands.empty() && operands[0].is_value() && index_of(operands[0].value()) >= tensor_params_)
      bad_input(word.loc, "size takes a parameter of the graph, and {} is none",
                function_.name_of(operands[0].value()));
    return located_at(word.loc, [&] { return make_formula(op.value_or(NumberOp::Size), std::move(operands)); });
  }

  CustomOps& ops_;
  bool is_lowered_;
  int depth_ = 0;
  int64_t statements_ = 0;  ///< A call counts as the statements of its inlined body.
  bool in_graph_ = false;
  std::optional<size_t> tensor_params_;  ///< Only the graph has this.
  Function function_;
  NamePool names_;
  std::map<std::string_view, ValueId> visible_;
  std::map<std::string_view, ScalarParam> scalars_;
  std::vector<std::string_view> defined_;  ///< These are the names in scope, oldest first.
};

}  // namespace

Program parse_program(std::string_view text, CustomOps registered) {
  if (text.size() > kMaxBytes) bad_input({}, "a program may take at most {} MiB", kMaxBytes >> 20);
  Parser(text, registered, false).operators(true);
  return Parser(text, registered, false).program();
}

void register_operators(CustomOps& registered, std::string_view definitions) {
  CustomOps extended = registered;
  Parser(definitions, extended, false).operators(false);
  registered = std::move(extended);
}

Function parse_lowered_graph(std::string_view text) {
  CustomOps defined;
  Parser(text, defined, true).operators(true);
  return Parser(text, defined, true).program().graph;
}

}  // namespace fuseproof
