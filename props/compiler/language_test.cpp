#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "compiler/types/verifier.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

/// The statement stands on line 2, from column 1.
std::string with_statement(const std::string& statement) {
  return "graph(%f: f32[2, 3], %h: f16[3], %i: i8[3], %u: u8[3], %b: bool[3], %d: f64[], %e: f32[0, 3]) {\n" +
         statement + "\nreturn %r\n}";
}

TEST(Language, BadInputNamesItsPlaceAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"%r = add(%f %f)", "2:13: expected ',' or ')', found '%f'"},
      {"%r = rellu(%f)", "2:6: unknown operator 'rellu'; did you mean 'relu'?"},
      {"%r = neg(%g)", "2:10: %g is not defined here"},
      {"%f = neg(%f)", "2:1: %f is already defined"},
      {"%r = neg(abs(%f))", "2:10: calls do not nest"},
      {"%r = add(%f, 1x)", "2:14: '1x' is not a number"},
      {"%r = add(%f, 9223372036854775808)", "2:14: 9223372036854775808 does not fit in 64 bits"},
      {"%r = relu(%f, out=%f)", "2:6: relu does not take 'out='"},
      {"%r = sum(%f, axis=0)", "sum has no argument 'axis'; it takes self, dim, keepdim, dtype"},
      {"%r = select(%f, 0)", "select needs the argument 'index'"},
      {"%r = add(%f, %e)", "2:6: add: the shapes [2, 3] and [0, 3] do not broadcast"},
      {"%r = add(%i, %u)", "u8 and i8 have no common dtype"},
      {"%r = add(%i, 200)", "200 does not fit in i8"},
      {"%r = neg(%b)", "neg: it is not defined for bool"},
      {"%r = sum(%f, [0, -2])", "axis -2 is listed twice"},
      {"%r = amax(%e, [0])", "axis 0 is empty"},
      {"%t = transpose(%f, 0, 1) %r = view(%t, [6])", "cannot be viewed as [6]; use reshape"},
      {"%r = matmul(%f, %f)", "f32[2, 3] and f32[2, 3] cannot be multiplied"},
      {"%r = add_(%i, 0.5)", "a result of f32[3] cannot be written to i8[3]"},
      {"%r = zeros([4294967296, 4294967296])", "past the limit of 2^38 elements"},
      {"%r = randn([2])", "randn may be used only in an inputs block"},
      {"%r, %s = neg(%f)", "neg has 1 results here, but 2 are named"},
      {"%r = if %b { yield %f } else { yield %f }", "the condition must be a bool tensor of one element"},
      {"%r = for %n in 2 with (%a = %f) { yield %h }", "2:35: this block yields f16[3]"},
      {"%r = cat([%f, %h])", "cat: f16[3] differs from the tensors before it along more than axis 0"},
      {"%r = index_put(%f, [%b], %d)", "boolean-mask indices are not part of the language"},
      {"%n = arange(2) %r = index_add(%f, 0, %n, %e)", "the source f32[0, 3] does not fit the shape [2, 3]"},
      {"%r = view(%u, dtype=i32)", "must be multiples of 4"},
      {"%r = slice_scatter(%f, %f, 1, 0, 2)", "f32[2, 3] cannot replace a part of shape [2, 2]"},
      {"%r = constant_pad_nd(%f, [-2, -2])", "the padding cuts off more than the 3 elements"},
      {"%r = empty([2], f32)", "unknown operator 'empty'"},
      {"%r = tensor(" + std::string(100, '[') + ")", "may nest at most 64 deep"},
  };
  for (const auto& [statement, message] : cases) {
    const std::string text = with_statement(statement);
    EXPECT_TRUE(contains(error_of(ErrorKind::BadInput, [&] { program_of(text); }), message)) << statement;
  }
}

TEST(Language, TypesFollowPyTorch) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"mul(%h, %d)", "f16[3]"},
      {"mul(%i, %d)", "f64[3]"},
      {"mul(%i, 1.0)", "f32[3]"},
      {"add(%b, 1)", "i64[3]"},
      {"div(%i, %i)", "f32[3]"},
      {R"(div(%i, 2, rounding_mode="floor"))", "i8[3]"},
      {"clamp(%b, 0, 1)", "i64[3]"},
      {"any(%u, 0)", "u8[]"},
      {"sum(%b)", "i64[]"},
      {"sum(%f, [1], true, f16)", "f16[2, 1]"},
      {"matmul(%f, %h_as_f32)", "f32[2]"},
      {"unfold(%f, 1, 2, 1)", "f32[2, 2, 2]"},
      {"slice(%f, 1, -9, 99, 2)", "f32[2, 2]"},
  };
  for (const auto& [call, type] : cases) {
    const Function graph = parse_program(with_statement("%h_as_f32 = to(%h, f32) %r = " + call)).graph;
    EXPECT_EQ(to_string(verify_function(graph, declared_types(graph))[graph.body.results[0]]), type) << call;
  }
}

TEST(Language, FilesFromOtherEditorsReadAlike) {
  const std::string clean = print_program(program_of("graph(%x: f32[2]) {\n  %y = add(%x, 1)\n  return %y\n}\n"));
  EXPECT_EQ(print_program(program_of(
                "\xEF\xBB\xBF# caf\xC3\xA9\r\ngraph(%x: f32[2,]) {\r\n\t%y = aten::add(%x, 1,)\r\n\treturn %y\r\n}")),
            clean);
}

TEST(Language, TheVerifierRefusesAUseBeforeItsDefinition) {
  Function graph = program_of("graph(%x: f32[2]) { %a = neg(%x) %b = abs(%a) return %b }").graph;
  std::swap(graph.body.nodes[0], graph.body.nodes[1]);
  EXPECT_TRUE(contains(error_of(ErrorKind::BadInput, [&] { verify_function(graph, declared_types(graph)); }),
                       "%a is not defined here"));
}

}  // namespace
}  // namespace fuseproof::test
