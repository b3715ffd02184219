#include "engine/outcome/outcomes.h"

#include "engine/objective/target.h"
#include "engine/support/log.h"

void check_outcomes(const Dataset *data)
{
    const Outcomes *asked = &data->job->header.outcomes;
    const Model *model = data->model;

    if (asked->rule != THRESHOLD_NONE && model->objective != OBJECTIVE_BINARY)
        reject_for_objective(model, "threshold");
    if (asked->calibrates && !objective_has_classes(model->objective))
        reject_for_objective(model, "calibrate");
    if (asked->learns_spread && !objective_predicts_numbers(model->objective))
        reject_for_objective(model, "intervals");
}

void learn_outcomes(Dataset *data, TuningResult *tuned)
{
    const Outcomes *asked = &data->job->header.outcomes;
    Model *model = data->model;

    if (model->objective == OBJECTIVE_SURVIVAL) {
        learn_hazard(data, tuned);
        return;
    }
    if (needs_held_out_scores(data) && tuned->held_out.unseen.count == 0)
        fail(FAILURE_DATA, "Train on more rows, or leave the option out.",
             "there are too few rows, or too few groups or periods of them, to hold some out for "
             "option \"%s\"",
             asked->calibrates      ? "calibrate"
             : asked->learns_spread ? "intervals"
                                    : "threshold");
    if (asked->calibrates)
        calibrate_classes(data, tuned);
    if (data->forgoes_class_weights)
        log_message(LOG_LEVEL_NOTICE,
                    "class weights are left out, so that the probabilities match the real rates",
                    "To find more of a rare class, give option \"threshold\".");
    if (data->class_weights)
        log_message(LOG_LEVEL_NOTICE,
                    "class weights shift the probabilities away from the classes' real rates",
                    "For true probabilities, set {\"calibrate\": true}.");

    if (asked->rule == THRESHOLD_GIVEN) {
        model->has_threshold = true;
        model->threshold = asked->target;
    } else if (asked->rule != THRESHOLD_NONE) {
        choose_threshold(data, &tuned->held_out.unseen);
    }
}
