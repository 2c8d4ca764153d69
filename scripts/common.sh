# Sourced by the other scripts: finds the checkout and sets up conda environments on demand.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
envs=${ONNXSLIM_ENVS:-$root/.envs}

# use_env NAME FILE: creates the environment if FILE is new or has changed, and puts it first on PATH.
use_env() {
  local prefix=$envs/$1 file=$root/$2 tool
  if ! cmp -s "$file" "$prefix/created-from.yml"; then
    tool=$(type -P micromamba || type -P mamba || type -P conda || true)
    if [ -z "$tool" ]; then
      echo "error: install micromamba, mamba or conda first (https://conda-forge.org/download/)" >&2
      exit 1
    fi
    echo "Installing the packages in $2 into $prefix" >&2
    rm -rf "$prefix"
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$tool" env create --quiet --prefix "$prefix" --file "$file" >&2
    cp "$file" "$prefix/created-from.yml"
  fi
  PATH=$prefix/bin:$PATH
}
