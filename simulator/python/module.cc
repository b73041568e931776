// orslot._core. The Python classes beside it add Gymnasium's spaces and the pictures.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "codec/config_file.h"
#include "model/text/error.h"
#include "simulator/episode.h"
#include "simulator/jobs_problem.h"

namespace orslot {
namespace {

namespace py = pybind11;

using File = std::pair<std::string, std::string>;  // Its name and its bytes.

std::shared_ptr<Scenario> ReadScenario(const File& cluster, const File& workload,
                                       const File& config) {
  const SchedulerConfig settings =
      WithContext(config.first, [&] { return ParseConfig(config.second).scheduler; });
  Cluster nodes =
      WithContext(cluster.first, [&] { return ParseSimulatedCluster(cluster.second, settings); });
  return WithContext(workload.first, [&] {
    return std::make_shared<Scenario>(std::move(nodes), ParseWorkload(workload.second, settings),
                                      settings);
  });
}

std::vector<std::string> NodeNames(const Scenario& scenario) {
  std::vector<std::string> names;
  names.reserve(scenario.cluster.nodes.size());
  for (const NodeSpec& node : scenario.cluster.nodes) names.push_back(node.name);
  return names;
}

void Define(py::module_& module) {
  py::register_exception<InputError>(module, "InputError", PyExc_ValueError);

  py::class_<JobsProblem>(module, "JobsProblem")
      .def(py::init<int, int, int, uint64_t>())
      .def("visible", &JobsProblem::Visible)
      .def("backlog", &JobsProblem::Backlog)
      .def("earliest_start", &JobsProblem::EarliestStart)
      .def("place", &JobsProblem::Place)
      .def_property_readonly("done", &JobsProblem::done)
      .def_property_readonly("previous_start", &JobsProblem::previous_start)
      .def_property_readonly("occupancy", &JobsProblem::occupancy)
      .def_property_readonly("slowdown", &JobsProblem::slowdown);

  py::class_<Scenario, std::shared_ptr<Scenario>>(module, "Scenario")
      .def(py::init(&ReadScenario))
      .def_property_readonly("jobs", [](const Scenario& s) { return s.workload.size(); })
      .def_property_readonly("nodes", &NodeNames)
      .def_readonly("resources", &Scenario::resources)
      .def_readonly("most_shapes", &Scenario::most_shapes);

  py::class_<Episode::Way>(module, "Way")
      .def_readonly("label", &Episode::Way::label)
      .def_readonly("duration", &Episode::Way::duration)
      .def_readonly("demand", &Episode::Way::demand)
      .def_readonly("fits", &Episode::Way::fits);

  py::class_<Episode::Candidate>(module, "Candidate")
      .def_readonly("name", &Episode::Candidate::name)
      .def_readonly("waited", &Episode::Candidate::waited)
      .def_readonly("shapes", &Episode::Candidate::shapes);

  py::class_<Episode>(module, "Episode")
      .def(py::init<std::shared_ptr<Scenario>, size_t, size_t, size_t>())
      .def("start", &Episode::Start)
      .def("wait", &Episode::Wait)
      // A copy, since the next step replaces them.
      .def_property_readonly("candidates", [](const Episode& e) { return e.candidates(); })
      .def_property_readonly("backlog", &Episode::backlog)
      .def_property_readonly("free", &Episode::Free)
      .def_property_readonly("now", &Episode::now)
      .def_property_readonly("expects_event", &Episode::expects_event)
      .def_property_readonly("slowdown", &Episode::Slowdown)
      .def_property_readonly("finished", &Episode::finished)
      .def_property_readonly("stalled", &Episode::stalled);
}

}  // namespace
}  // namespace orslot

PYBIND11_MODULE(_core, module) { orslot::Define(module); }
