#include "fuzz/outside/functional_case.h"

#include <algorithm>

#include "fuzz/functional/proof.h"

namespace fuseproof::fuzz {
namespace {

/// The caller's code that passes each storage whole, in the shape that the form takes.
Function loading(const Function& form, std::vector<Bytes> storages) {
  Function inputs;
  for (size_t i = 0; i < storages.size(); ++i) {
    const std::string& name = form.values[form.body.params[i]].name;
    const TensorType& type = functional::type_of_storage(form, i);
    Node load = make_node(Op::Load, {{std::string()}, {name}, Argument::list_of(type.shape), {type.dtype}});
    load.read_data = std::make_shared<const DataReader>([bytes = std::move(storages[i])] { return bytes; });
    load.results = {inputs.values.add({name, std::nullopt})};
    inputs.body.results.push_back(load.results[0]);
    inputs.body.nodes.push_back(std::move(load));
  }
  return inputs;
}

}  // namespace

FunctionalCase::FunctionalCase(const Submission& source, size_t call, const std::set<Op>& whole)
    : setup_(source.setup) {
  setup_.batch = {};
  const reference::Call arguments = reference::make_arguments(source.program, call);
  program_.graph = functional::proved_form_of(source.program.graph, arguments.signature(), whole).graph;
  program_.calls = {loading(program_.graph, arguments.to_data().storages)};
  try {
    expected_ = reference::expected_results(program_);
  } catch (const Error& error) {
    // A storage that is passed as floats has lost the bits of its NaNs, which the source may read as an index.
    if (error.kind() != ErrorKind::BadInput) throw;
    unsupported({}, "the reference cannot run its functional form: {}", error.what());
  }
  if (expected_[0].outputs.empty() && expected_[0].printed.empty())
    unsupported({}, "there is nothing to compare: it returns, writes and prints nothing");
}

void add_call(Outcome& whole, Outcome part, size_t call, size_t calls) {
  const std::string where = calls > 1 ? fmt::format("in call {}, ", call + 1) : "";
  for (Alarm& alarm : part.alarms) {
    alarm.message.insert(0, where);
    whole.alarms.push_back(std::move(alarm));
  }
  if (part.unknown_because && !whole.unknown_because) whole.unknown_because = where + *part.unknown_because;
  if (!whole.refusal) whole.refusal = std::move(part.refusal);
  if (whole.script.name.empty()) whole.script = std::move(part.script);
  for (size_t i = 0; i < whole.tallies.size(); ++i) whole.tallies.at(i) += part.tallies.at(i);
  whole.plans += part.plans;
  whole.graphs += part.graphs;
  whole.compared_calls += part.compared_calls;
  whole.unwritten_elements += part.unwritten_elements;
  whole.resolution = std::max(whole.resolution, part.resolution);
  whole.samples = std::max(whole.samples, part.samples);
  whole.relaxations.merge(part.relaxations);
}

}  // namespace fuseproof::fuzz
