// What holds of the functional form of every program.

#include <gtest/gtest.h>

#include "compiler/ir/printer.h"
#include "fuzz/functional/proof.h"
#include "oracle/reference/layout.h"
#include "oracle/reference/scalar.h"
#include "props/property.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

using fuzz::functional::Form;

std::string elements_text(const CallData& data, const TensorRef& tensor) {
  const DType dtype = tensor.type.dtype;
  std::string text;
  for (const int64_t offset : reference::offsets_of(tensor)) {
    const auto x = reference::load(&data.storages[tensor.storage][static_cast<size_t>(offset * size_of(dtype))], dtype);
    text += is_float(dtype) ? fmt::format("{} ", std::isnan(x.real) ? std::abs(x.real) : x.real)
                            : fmt::format("{} ", x.integer);
  }
  return text;
}

/// The reference judges here, and not the prover, so that the two back each other up.
bool gives_the_sources_results(const Subject& subject, const Form& form) {
  reference::Call arguments = reference::make_arguments(subject.program, 0);
  arguments.numbers = {};
  arguments.inputs.clear();
  for (size_t storage = 0; storage < form.graph.body.params.size(); ++storage)
    arguments.inputs.push_back({storage, 0, fuzz::functional::type_of_storage(form.graph, storage)});
  const CallData actual = reference::run(form.graph, arguments).to_data();
  const CallData expected = subject.expected[0].to_data();

  std::vector<TensorRef> wanted = expected.outputs;
  std::vector<TensorRef> given = actual.outputs;
  for (const size_t storage : form.written) wanted.push_back(arguments.inputs[storage]);
  for (const TensorRef& input : arguments.inputs) {
    if (std::ranges::count(form.written, input.storage) > 0) continue;
    wanted.push_back(input);
    given.push_back(input);
  }
  return std::ranges::equal(wanted, given, [&](const TensorRef& a, const TensorRef& b) {
    return a.type.shape == b.type.shape && elements_text(expected, a) == elements_text(actual, b);
  });
}

TEST(Property, AFunctionalFormIsProvedAndHasNoViewOrWrite) {
  int64_t forms = 0;
  int64_t proved = 0;
  int64_t writing = 0;
  const auto property = [&](const Subject& subject) {
    assume(!subject.expected[0].undecided_because);
    const Form form = fuzz::functional::form_of(subject.program.graph, subject.signature(), {});
    for_each_node(form.graph.body, [&](const Node& node) {
      if (node.info().family == Family::View || !node.destinations().empty() || node.op == Op::Call)
        falsified("the form has a {}:\n{}", node.info().name, print_graph(form.graph));
    });
    const checker::Report report = fuzz::functional::prove(subject.program.graph, subject.signature(), form);
    if (report.witness) falsified("{}", report.witness->explanation);
    if (!gives_the_sources_results(subject, form)) falsified("it has other results:\n{}", print_graph(form.graph));
    ++forms;
    proved += report.verdict == Verdict::Pass ? 1 : 0;
    writing += form.written.empty() ? 0 : 1;
  };
  if (for_all_programs(property, {.share = 0.5})) {
    EXPECT_GT(proved, forms * 98 / 100);
    EXPECT_GT(writing, forms / 5);
  }
}

/// Makes a statement read an older version of a tensor, or forgets a write. Those are the mistakes of a functionaliser.
void damage(Form& form, fuzz::Choices& choices) {
  if (form.written.empty()) return;
  Block& body = form.graph.body;
  const auto written = choices.index_below(form.written.size());
  const size_t result = body.results.size() - form.written.size() + written;
  if (choices.percent(50)) {
    body.results.erase(body.results.begin() + static_cast<ptrdiff_t>(result));
    form.written.erase(form.written.begin() + static_cast<ptrdiff_t>(written));
    return;
  }
  const ValueId stale = body.params[form.written[written]];
  std::vector<Argument*> reads;
  for_each_node(body, [&](Node& node) {
    for (Argument& argument : node.args) {
      if (argument.is_value() && argument.value() == body.results[result]) reads.push_back(&argument);
    }
  });
  if (!reads.empty()) *choices.one_of(reads) = Argument{stale};
}

TEST(Property, ADamagedFunctionalFormIsProvedOnlyIfItIsStillRight) {
  int64_t wrong = 0;
  const auto property = [&](const Subject& subject) {
    if (subject.expected[0].undecided_because) return;
    Form form = fuzz::functional::form_of(subject.program.graph, subject.signature(), {});
    fuzz::Choices choices = subject.choices();
    try {
      damage(form, choices);
      if (gives_the_sources_results(subject, form)) return;
    } catch (const Error& error) {
      // A stale index may be out of range.
      if (error.kind() != ErrorKind::BadInput) throw;
      return;
    }
    ++wrong;
    if (fuzz::functional::prove(subject.program.graph, subject.signature(), form).verdict == Verdict::Pass)
      falsified("this wrong form is proved:\n{}", print_graph(form.graph));
  };
  if (for_all_programs(property, {.share = 0.5})) {
    EXPECT_GT(wrong, 30);
  }
}

}  // namespace
}  // namespace fuseproof::test
