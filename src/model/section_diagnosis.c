/* The section with a model's baseline, its split and its findings. */
#include "model/check.h"
#include "model/section.h"

/* A finding is four texts. */
#define LEAST_FINDING_BYTES 4

bool has_diagnosis(const Model *model)
{
    return model->diagnosis.has_baseline || model->diagnosis.finding_count > 0;
}

void put_diagnosis(Writer *writer, const Model *model)
{
    const Diagnosis *diagnosis = &model->diagnosis;

    put_varint(writer, diagnosis->has_baseline);
    if (diagnosis->has_baseline) {
        put_numbers(writer, &diagnosis->baseline, 1);
        put_text(writer, diagnosis->split_by);
        put_text(writer, diagnosis->split_latest);
    }
    put_varint(writer, diagnosis->finding_count);
    for (int32_t i = 0; i < diagnosis->finding_count; i++) {
        put_text(writer, diagnosis->findings[i].kind);
        put_text(writer, diagnosis->findings[i].column);
        put_text(writer, diagnosis->findings[i].message);
        put_text(writer, diagnosis->findings[i].remedy);
    }
}

void take_diagnosis(Reader *reader, Model *model)
{
    Diagnosis *diagnosis = &model->diagnosis;

    diagnosis->has_baseline = take_flag(reader);
    if (diagnosis->has_baseline) {
        diagnosis->baseline = take_one_number(reader);
        diagnosis->split_by = take_text(reader);
        diagnosis->split_latest = take_text(reader);
    }
    diagnosis->findings =
        take_list(reader, &diagnosis->finding_count, sizeof(Finding), LEAST_FINDING_BYTES);
    for (int32_t i = 0; i < diagnosis->finding_count; i++) {
        diagnosis->findings[i].kind = take_text(reader);
        diagnosis->findings[i].column = take_text(reader);
        diagnosis->findings[i].message = take_text(reader);
        diagnosis->findings[i].remedy = take_text(reader);
    }
}

ModelStatus check_diagnosis(const Model *model)
{
    const Diagnosis *diagnosis = &model->diagnosis;
    bool holds = is_utf8(diagnosis->split_by) && is_utf8(diagnosis->split_latest);

    for (int32_t i = 0; i < diagnosis->finding_count; i++) {
        const Finding *finding = &diagnosis->findings[i];

        holds &= finding->kind != NULL && finding->message != NULL && is_utf8(finding->kind) &&
                 is_utf8(finding->column) && is_utf8(finding->message) && is_utf8(finding->remedy);
    }
    return valid_if(holds);
}
