#include "fuzz/functional/proof.h"

#include <algorithm>

#include "fuzz/check/outcome.h"
#include "oracle/checker/rewrites/rewrites.h"
#include "oracle/reference/expansion.h"

namespace fuseproof::fuzz::functional {
namespace {

/// Appends statements to the outermost block of a graph.
class Appender {
 public:
  explicit Appender(Function& graph) : graph_(graph) {}

  ValueId value(const std::string& name) { return graph_.values.add({name, std::nullopt}); }

  template <class... Args>
  ValueId operator()(Op op, ValueId self, Args&&... args) {
    Node node = make_node(op, {{self}, derived::argument_of(std::forward<Args>(args))...});
    node.results = {value(std::string(graph_.values[self].name))};
    return graph_.body.nodes.emplace_back(std::move(node)).results[0];
  }

 private:
  Function& graph_;
};

/// The storages in the order of the form's results, followed by those that it leaves out.
std::vector<size_t> storages_in_order(const Form& form, size_t count) {
  std::vector<size_t> order = form.written;
  for (size_t storage = 0; storage < count; ++storage) {
    if (std::ranges::count(form.written, storage) == 0) order.push_back(storage);
  }
  return order;
}

Function claim_of(const Function& source, const Signature& signature, const std::vector<size_t>& order) {
  Function claim = reference::primitive_form(source, signature.passed(), derived::Reader::Compiler);
  Block own = std::exchange(claim.body, {});
  Appender add(claim);
  std::vector<ValueId> copies;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const auto& [storage, offset, type] = signature.inputs[i];
    if (storage == copies.size()) {
      claim.body.params.push_back(add.value(std::string(claim.values[own.params[i]].name)));
      copies.push_back(add(Op::Clone, claim.body.params.back()));
    }
    ValueId start = copies[storage];
    // `as_strided` addresses the storage, so an empty view is enough to give it the input's dtype.
    if (type.dtype != signature.storages[storage].dtype)
      start = add(Op::View, add(Op::AsStrided, start, Shape{0}, Shape{1}, 0), type.dtype);
    add(Op::AsStrided, start, type.shape, type.strides, offset);
    claim.body.nodes.back().results = {own.params[i]};
  }
  std::ranges::move(own.nodes, std::back_inserter(claim.body.nodes));
  for (ValueId result : own.results) claim.body.results.push_back(add(Op::Clone, result));
  for (size_t storage : order) claim.body.results.push_back(add(Op::Clone, copies[storage]));
  return claim;
}

}  // namespace

checker::Report prove(const Function& source, const Signature& signature, const Form& form) {
  const std::vector<size_t> order = storages_in_order(form, signature.storages.size());
  Function complete = form.graph;
  Appender add(complete);
  for (size_t i = form.written.size(); i < order.size(); ++i)
    complete.body.results.push_back(add(Op::Clone, complete.body.params.at(order[i])));

  Signature dense{signature.storages, {}};
  for (const auto& [dtype, elements] : signature.storages) {
    const TensorType& type = type_of_storage(form.graph, dense.inputs.size());
    if (type.dtype != dtype || element_count(type.shape) != elements)
      internal_error("a parameter of a functional form is not its storage");
    dense.inputs.push_back({dense.inputs.size(), 0, type});
  }
  return checker::check_rewrites({claim_of(source, signature, order), complete, dense});
}

Form proved_form_of(const Function& source, const Signature& signature, const std::set<Op>& whole) {
  Form form = form_of(source, signature, whole);
  const checker::Report report = prove(source, signature, form);
  if (report.witness)
    unsupported({}, "its functional form is wrong, a bug of fuseproof: {}", describe(*report.witness));
  if (report.verdict != Verdict::Pass) unsupported({}, "its functional form is not proved: {}", report.unknown_because);
  return form;
}

}  // namespace fuseproof::fuzz::functional
